#include <rushlight/model.h>
#include <zephyr/sys/atomic.h>

#include "glue.h"

static RUSHLIGHT_GLUE_ARENA(arena, RUSHLIGHT_ARENA_BYTES)
	Z_GENERIC_SECTION(.noinit.rushlight_arena);

static atomic_t taken;

uint8_t *rushlight_glue_take_arena(void)
{
	return atomic_cas(&taken, 0, 1) ? arena : NULL;
}

void rushlight_glue_return_arena(void)
{
	atomic_clear(&taken);
}
