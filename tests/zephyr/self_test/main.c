/* The bundle has checked itself by now, and must have left the model as new. */

#include <rushlight/model.h>
#include <rushlight/rushlight.h>
#include <zephyr/kernel.h>

int main(void)
{
	float amounts[] = {1, 2}, totals[2] = {0};
	const struct rushlight_input input = {RUSHLIGHT_INPUT_0_DTYPE, amounts, sizeof(amounts)};
	const struct rushlight_output output = {RUSHLIGHT_OUTPUT_0_DTYPE, totals, sizeof(totals)};
	struct rushlight_model model;

	rushlight_model_init_baked(&model, NULL);
	rushlight_model_run(&model, &input, 1, &output, 1, NULL);
	rushlight_model_switch_to(&model, rushlight_baked_plan("scale"), NULL);
	rushlight_model_run(&model, &input, 1, &output, 1, NULL);
	printk("totals %d and %d\n", (int)totals[0], (int)totals[1]);
	return 0;
}
