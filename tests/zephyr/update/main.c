/*
 * Infers all the time, for pytest/test_update.py.
 * The command "install" updates through the C API, from a file that QEMU has put in the SRAM.
 */

#include <stdlib.h>
#include <string.h>

#include <rushlight/model.h>
#include <rushlight/rushlight.h>
#include <zephyr/kernel.h>
#include <zephyr/shell/shell.h>

static float image[RUSHLIGHT_INPUT_0_ELEMENTS];
static uint8_t result[RUSHLIGHT_OUTPUT_0_BYTES] __aligned(4);
static uint8_t last[sizeof(result)];
static uint32_t least_cycles = UINT32_MAX;
static K_SEM_DEFINE(inferred, 0, 1);

static int install(const struct shell *shell, size_t count, char **words)
{
	const uint8_t *file = (const uint8_t *)DT_REG_ADDR(DT_NODELABEL(sram));
	size_t bytes = strtoul(words[1], NULL, 10);
	struct rushlight_error error;
	int status = rushlight_update_begin(file, RUSHLIGHT_UPDATE_HEADER_BYTES, &error);

	for (size_t at = RUSHLIGHT_UPDATE_HEADER_BYTES; at < bytes && status == 0; at += 1001) {
		status = rushlight_update_write(at, file + at, MIN(1001, bytes - at), &error);
	}
	if (status == 0) {
		status = rushlight_update_commit(&error);
	}
	shell_print(shell, "status %d: %s", status, status == 0 ? "ok" : error.message);
	return 0;
}

static int report(const struct shell *shell, size_t count, char **words)
{
	/* The inference that is running may be the last model's. */
	k_sem_reset(&inferred);
	k_sem_take(&inferred, K_FOREVER);
	least_cycles = UINT32_MAX;
	k_sem_take(&inferred, K_FOREVER);
	shell_fprintf_normal(shell, "version %u, cycles %u, output ", rushlight_update_version(), least_cycles);
	ARRAY_FOR_EACH(last, index) {
		shell_fprintf_normal(shell, "%02x", last[index]);
	}
	shell_print(shell, "");
	return 0;
}

SHELL_CMD_ARG_REGISTER(install, NULL, "Update from this many bytes of the SRAM", install, 2, 0);
SHELL_CMD_REGISTER(report, NULL, "The model's version, time and output", report);

int main(void)
{
	const struct rushlight_input input = {RUSHLIGHT_FLOAT32, image, sizeof(image)};
	const struct rushlight_output output = {RUSHLIGHT_OUTPUT_0_DTYPE, result, sizeof(result)};
	struct rushlight_model model;
	struct rushlight_error error;
	int status = rushlight_model_init_baked(&model, &error);

	ARRAY_FOR_EACH(image, index) {
		image[index] = index % 17 / 8.0f - 1;
	}
	/* The shell drops what it is sent as it starts. */
	k_msleep(500);
	printk("Ready\n");
	while (status == 0) {
		uint32_t start = k_cycle_get_32();

		status = rushlight_model_run(&model, &input, 1, &output, 1, &error);
		least_cycles = MIN(least_cycles, k_cycle_get_32() - start);
		memcpy(last, result, sizeof(last));
		k_sem_give(&inferred);
		k_msleep(200);
	}
	printk("Failed: %s\n", error.message);
	return 0;
}
