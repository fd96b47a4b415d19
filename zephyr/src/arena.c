#include <rushlight/model.h>
#include <zephyr/sys/atomic.h>

#include "glue.h"

static uint8_t arena[RUSHLIGHT_ARENA_BYTES] __aligned(16)
	Z_GENERIC_SECTION(.noinit.rushlight_arena);

uint8_t *rushlight_glue_take_arena(void)
{
	static atomic_t taken;

	return atomic_cas(&taken, 0, 1) ? arena : NULL;
}
