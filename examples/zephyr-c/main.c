#include <rushlight/rushlight.h>
#include <zephyr/kernel.h>

int main(void) {
	struct rushlight_model model;
	float x = 21, y = 0;
	rushlight_model_init_baked(&model, NULL);
	rushlight_model_run(&model, &(struct rushlight_input){RUSHLIGHT_FLOAT32, &x, 4}, 1, &(struct rushlight_output){RUSHLIGHT_FLOAT32, &y, 4}, 1, NULL);
	printk("2 * 21 = %d\n", (int)y);
}
