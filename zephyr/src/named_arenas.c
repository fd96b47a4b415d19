/* The arenas of the models that CONFIG_EXECUTORCH_MODELS names. */

#include <rushlight/models.h>
#include <zephyr/kernel.h>
#include <zephyr/sys/atomic.h>

#include "glue.h"

#define MEMBER(index, bytes) RUSHLIGHT_GLUE_ARENA(of_##index, bytes);
#define START(index, bytes)  arenas.of_##index,

#ifdef CONFIG_EXECUTORCH_SHARED_ARENA
#define SIDE_BY_SIDE_OR_SHARED union
#else
#define SIDE_BY_SIDE_OR_SHARED struct
#endif

static SIDE_BY_SIDE_OR_SHARED {
	RUSHLIGHT_FOR_EACH_ARENA(MEMBER)
} arenas Z_GENERIC_SECTION(.noinit.rushlight_arena);

uint8_t *rushlight_glue_take_named_arena(size_t index)
{
	static uint8_t *const starts[] = {RUSHLIGHT_FOR_EACH_ARENA(START)};
	static ATOMIC_DEFINE(taken, ARRAY_SIZE(starts));

	return atomic_test_and_set_bit(taken, index) ? NULL : starts[index];
}

#ifdef CONFIG_EXECUTORCH_SHARED_ARENA

#ifdef CONFIG_MULTITHREADING
static K_MUTEX_DEFINE(mutex);
#endif
static atomic_t in_use;

void rushlight_glue_lock_shared_arena(void)
{
	IF_ENABLED(CONFIG_MULTITHREADING, (k_mutex_lock(&mutex, K_FOREVER);))
	/* The mutex stops neither an interrupt nor a call from inside a call. */
	if (!atomic_cas(&in_use, 0, 1)) {
		printk("Rushlight: a model was called while another was using the shared arena\n");
		k_panic();
	}
}

void rushlight_glue_unlock_shared_arena(void)
{
	atomic_clear(&in_use);
	IF_ENABLED(CONFIG_MULTITHREADING, (k_mutex_unlock(&mutex);))
}

#endif
