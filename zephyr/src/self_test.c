/* Checks the baked model before the application starts. */

#include <zephyr/init.h>
#include <zephyr/kernel.h>

#include "glue.h"

/* In rust/src/boot_test.rs. */
bool rushlight_self_test(uint8_t *arena);

void rushlight_glue_print(const char *text, size_t length)
{
	printk("%.*s", (int)length, text);
}

static int self_test(void)
{
	uint8_t *arena = rushlight_glue_take_arena();

	if (arena == NULL || !rushlight_self_test(arena)) {
		printk("Rushlight: the self-test has %s\n", arena ? "failed" : "no arena");
		k_panic();
	}
	rushlight_glue_return_arena();
	return 0;
}

SYS_INIT(self_test, APPLICATION, 1);
