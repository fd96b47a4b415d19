/* The link over SEGGER RTT. */

#include <SEGGER_RTT.h>
#include <zephyr/kernel.h>

#include "live.h"

/* Channel 0 is left to the console. */
#define CHANNEL 1

/* A probe does not tell the core what it has done, so the rings are polled: often, while it is busy. */
#define POLL_PERIOD       K_MSEC(20)
#define QUICK_POLL_PERIOD K_MSEC(1)
#define QUICK_POLLS       50

static uint8_t up[1024];
static uint8_t down[512];

int rushlight_glue_link_open(void)
{
	const unsigned int mode = SEGGER_RTT_MODE_NO_BLOCK_SKIP;

	if (SEGGER_RTT_ConfigUpBuffer(CHANNEL, "rushlight", up, sizeof(up), mode) < 0 ||
	    SEGGER_RTT_ConfigDownBuffer(CHANNEL, "rushlight", down, sizeof(down), mode) < 0) {
		return -EINVAL;
	}
	return 0;
}

void rushlight_glue_link_write(const uint8_t *bytes, size_t length)
{
	/* In this mode a write is whole or nothing. */
	while (SEGGER_RTT_WriteNoLock(CHANNEL, bytes, length) != length) {
		k_sleep(POLL_PERIOD);
	}
}

size_t rushlight_glue_link_read(uint8_t *bytes, size_t room)
{
	size_t length;

	for (int polls = 0; (length = SEGGER_RTT_ReadNoLock(CHANNEL, bytes, room)) == 0;
	     polls = MIN(polls + 1, QUICK_POLLS)) {
		k_sleep(polls < QUICK_POLLS ? QUICK_POLL_PERIOD : POLL_PERIOD);
	}
	return length;
}
