/* The link's queue and its two threads. */

#include <zephyr/init.h>
#include <zephyr/kernel.h>
#include <zephyr/sys/ring_buffer.h>

#include "live.h"

/* Each message follows its length. */
RING_BUF_DECLARE(rushlight_link_queue, CONFIG_EXECUTORCH_LINK_QUEUE_BYTES);
static struct k_spinlock lock;
/* The greeting is waiting from the start. */
static K_SEM_DEFINE(waiting, 1, 1);

bool rushlight_glue_enqueue(const uint8_t *message, uint8_t length)
{
	bool fits = false;

	K_SPINLOCK(&lock) {
		fits = ring_buf_space_get(&rushlight_link_queue) > length;
		if (fits) {
			ring_buf_put(&rushlight_link_queue, &length, 1);
			ring_buf_put(&rushlight_link_queue, message, length);
		}
	}
	k_sem_give(&waiting);
	return fits;
}

uint8_t rushlight_glue_dequeue(uint8_t message[UINT8_MAX])
{
	uint8_t length = 0;

	K_SPINLOCK(&lock) {
		ring_buf_get(&rushlight_link_queue, &length, 1);
		ring_buf_get(&rushlight_link_queue, message, length);
	}
	return length;
}

void rushlight_glue_add(atomic_t *total, uint32_t amount)
{
	atomic_add(total, amount);
}

static void stream(void *a, void *b, void *c)
{
	while (true) {
		k_sem_take(&waiting, K_FOREVER);
		rushlight_link_flush();
	}
}

static void serve(void *a, void *b, void *c)
{
	rushlight_link_serve();
}

/* A debug build's frames are several times larger. */
#define SLACK (IS_ENABLED(CONFIG_DEBUG) ? 2048 : 0)

K_THREAD_DEFINE(rushlight_stream, 1536 + SLACK, stream, NULL, NULL, NULL,
		CONFIG_EXECUTORCH_LINK_STREAM_PRIORITY, 0, 0);
K_THREAD_DEFINE(rushlight_server,
		(IS_ENABLED(CONFIG_EXECUTORCH_LINK_INPUTS) ? RUSHLIGHT_SERVER_STACK_BYTES : 2048) + SLACK,
		serve, NULL, NULL, NULL, CONFIG_EXECUTORCH_LINK_SERVER_PRIORITY, 0, 0);

static int open_link(void)
{
	int result = rushlight_glue_link_open();

	if (result != 0) {
		printk("Rushlight: the link does not open (error %d)\n", result);
		k_panic();
	}
	return result;
}

SYS_INIT(open_link, APPLICATION, 0);
