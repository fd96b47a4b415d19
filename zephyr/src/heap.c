/* Only loading allocates: to record where in a file it found a fault, and to index a TOSA graph. */

#include <zephyr/kernel.h>

#include "glue.h"

K_HEAP_DEFINE(rushlight_heap, CONFIG_EXECUTORCH_LOAD_HEAP_BYTES);

void *rushlight_glue_allocate(size_t alignment, size_t bytes)
{
	return k_heap_aligned_alloc(&rushlight_heap, alignment, bytes, K_NO_WAIT);
}

void rushlight_glue_free(void *memory)
{
	k_heap_free(&rushlight_heap, memory);
}
