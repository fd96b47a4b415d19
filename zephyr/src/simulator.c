/*
 * Hosts the simulated NPU behind Arm's unchanged driver.
 *
 * Its registers are RAM, which cannot announce a write. So the linker wraps the driver's function
 * that is given their address, and the three that command the NPU: it looks at them after each.
 */

#include <cmsis_core.h>
#include <ethosu_device.h>
#include <zephyr/init.h>
#include <zephyr/kernel.h>

#include "glue.h"
#include "npu_memory.h"

BUILD_ASSERT(DT_NUM_INST_STATUS_OKAY(arm_ethos_u) == 1, "The simulator stands for exactly one NPU");

/* In rust/src/simulator.rs. */
void *rushlight_simulator_power_on(bool is_secure, bool is_privileged);
bool rushlight_simulator_notice(void);
bool rushlight_simulator_work(uint32_t *workspace, size_t words);

__typeof__(ethosu_dev_init) __real_ethosu_dev_init;
__typeof__(ethosu_dev_soft_reset) __real_ethosu_dev_soft_reset;
__typeof__(ethosu_dev_run_command_stream) __real_ethosu_dev_run_command_stream;
__typeof__(ethosu_dev_handle_interrupt) __real_ethosu_dev_handle_interrupt;

static uint32_t workspace[CONFIG_EXECUTORCH_ETHOS_U_SIMULATOR_BYTES / 4] __aligned(16)
	Z_GENERIC_SECTION(.noinit.rushlight_ethos_u_simulator);
static K_KERNEL_STACK_DEFINE(stack, 65536);
static struct k_thread thread;
static k_tid_t worker;

bool rushlight_glue_simulator_reaches(uintptr_t start, uintptr_t end)
{
#define OR_LIES_IN(address, bytes) || (start >= address && end <= address + bytes)
	return false RUSHLIGHT_FOR_EACH_ON_SIMULATED_BUS(OR_LIES_IN);
}

static void work(void *first, void *second, void *third)
{
	if (rushlight_simulator_work(workspace, ARRAY_SIZE(workspace))) {
		NVIC_SetPendingIRQ(DT_IRQN(DT_INST(0, arm_ethos_u)));
	}
}

/* It holds no lock, so it can be stopped anywhere. */
static void stop_worker(void)
{
	if (worker != NULL) {
		k_thread_abort(worker);
		worker = NULL;
	}
}

bool __wrap_ethosu_dev_init(struct ethosu_device *dev, void *base, uint32_t secure, uint32_t privileged)
{
	base = rushlight_simulator_power_on(secure, privileged);
	return base != NULL && __real_ethosu_dev_init(dev, base, secure, privileged);
}

enum ethosu_error_codes __wrap_ethosu_dev_soft_reset(struct ethosu_device *dev)
{
	stop_worker();

	enum ethosu_error_codes result = __real_ethosu_dev_soft_reset(dev);

	(void)rushlight_simulator_notice();
	return result;
}

void __wrap_ethosu_dev_run_command_stream(struct ethosu_device *dev, const uint8_t *stream,
					  uint32_t bytes, const uint64_t *bases, int count)
{
	__real_ethosu_dev_run_command_stream(dev, stream, bytes, bases, count);
	if (rushlight_simulator_notice()) {
		stop_worker();
		worker = k_thread_create(&thread, stack, K_KERNEL_STACK_SIZEOF(stack), work, NULL, NULL,
					 NULL, K_LOWEST_APPLICATION_THREAD_PRIO, K_FP_REGS, K_NO_WAIT);
	}
}

bool __wrap_ethosu_dev_handle_interrupt(struct ethosu_device *dev)
{
	bool result = __real_ethosu_dev_handle_interrupt(dev);

	(void)rushlight_simulator_notice();
	return result;
}

static int announce(void)
{
	printk("*** Rushlight: the " CONFIG_ETHOS_U_NPU_NAME
	       " is SIMULATED. It models results, not timing. ***\n");
	return 0;
}

SYS_INIT(announce, APPLICATION, 0);
