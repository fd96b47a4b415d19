/* The locks, the clock and the log that rust/src/live needs. */

#include <zephyr/init.h>
#include <zephyr/kernel.h>
#include <zephyr/logging/log.h>
#include <zephyr/timing/timing.h>

#include "live.h"

LOG_MODULE_REGISTER(rushlight);

static K_MUTEX_DEFINE(update);
static K_MUTEX_DEFINE(server);
static K_MUTEX_DEFINE(model);
static K_MUTEX_DEFINE(statistics);
static K_MUTEX_DEFINE(sender);
static struct k_mutex *const mutexes[] = {&update, &server, &model, &statistics, &sender};

void rushlight_glue_lock(size_t which)
{
	if (k_is_in_isr()) {
		printk("Rushlight: with the link, the shell or updates, an interrupt cannot use the model\n");
		k_panic();
	}
	k_mutex_lock(mutexes[which], K_FOREVER);
}

void rushlight_glue_unlock(size_t which)
{
	k_mutex_unlock(mutexes[which]);
}

uint32_t rushlight_glue_cycles(void)
{
	return COND_CODE_1(CONFIG_TIMING_FUNCTIONS, (timing_counter_get()), (k_cycle_get_32()));
}

void rushlight_glue_identify(struct rushlight_glue_identity *identity)
{
	identity->model = RUSHLIGHT_MODEL_NAME;
	identity->board = CONFIG_BOARD_TARGET;
	identity->cycles_per_second =
		COND_CODE_1(CONFIG_TIMING_FUNCTIONS, (timing_freq_get()), (sys_clock_hw_cycles_per_sec()));
}

void rushlight_glue_log_failure(const char *cause)
{
	LOG_ERR("inference failed: %s", cause);
}

static int start(void)
{
	IF_ENABLED(CONFIG_TIMING_FUNCTIONS, (timing_init(); timing_start();))
	LOG_INF("%s has %u bytes of arena", RUSHLIGHT_MODEL_NAME, (unsigned int)RUSHLIGHT_ARENA_BYTES);
	return 0;
}

SYS_INIT(start, APPLICATION, 0);
