#include <SEGGER_RTT.h>
#include <zephyr/kernel.h>

#include "link.h"

/* Channel 0 is left to the console. */
#define CHANNEL 1

/* A probe frees room without telling the core, so a full ring is polled. */
#define POLL_PERIOD K_MSEC(20)

static uint8_t ring[1024];

int sample_link_open(void)
{
	int result = SEGGER_RTT_ConfigUpBuffer(CHANNEL, "rushlight", ring, sizeof(ring),
					       SEGGER_RTT_MODE_NO_BLOCK_SKIP);

	return result < 0 ? -EINVAL : 0;
}

void sample_link_write(const uint8_t *bytes, size_t length)
{
	/* In this mode a write is whole or nothing. */
	while (SEGGER_RTT_WriteNoLock(CHANNEL, bytes, length) != length) {
		k_sleep(POLL_PERIOD);
	}
}
