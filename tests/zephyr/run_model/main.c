/*
 * Runs any baked model of one input and one output once, for pytest/test_builds.py. That has QEMU
 * put the input at the start of the SRAM, which the image does not use.
 */

#include <rushlight/model.h>
#include <rushlight/rushlight.h>
#include <zephyr/kernel.h>

static uint8_t result[RUSHLIGHT_OUTPUT_0_BYTES] __aligned(16);

int main(void)
{
	const struct rushlight_input input = {
		RUSHLIGHT_INPUT_0_DTYPE,
		(const void *)DT_REG_ADDR(DT_NODELABEL(sram)),
		RUSHLIGHT_INPUT_0_BYTES,
	};
	const struct rushlight_output output = {RUSHLIGHT_OUTPUT_0_DTYPE, result, sizeof(result)};
	struct rushlight_model model;
	struct rushlight_error error;

	if (rushlight_model_init_baked(&model, &error) != 0) {
		printk("Done: %s\n", error.message);
		return 0;
	}

	uint32_t start = k_cycle_get_32();
	int status = rushlight_model_run(&model, &input, 1, &output, 1, &error);
	uint32_t cycles = k_cycle_get_32() - start;

	printk("cycles %u\noutput ", cycles);
	ARRAY_FOR_EACH(result, index) {
		printk("%02x", result[index]);
	}
	printk("\nDone: %s\n", status == 0 ? "ok" : error.message);
	return 0;
}
