#include <zephyr/kernel.h>

#include "glue.h"

void rushlight_glue_panic(const char *file, size_t file_length, uint32_t line)
{
	printk("Rushlight panicked at %.*s:%u\n", (int)file_length, file, line);
	k_panic();
	CODE_UNREACHABLE;
}
