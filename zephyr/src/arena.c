#include <rushlight/model.h>
#include <zephyr/sys/atomic.h>

#include "glue.h"

#ifdef CONFIG_EXECUTORCH_UPDATE
#include <rushlight/update.h>
#define BYTES RUSHLIGHT_UPDATE_ARENA_BYTES
#else
#define BYTES RUSHLIGHT_ARENA_BYTES
#endif

static RUSHLIGHT_GLUE_ARENA(arena, BYTES)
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
