/* Joins rust/src/npu.rs to Zephyr's Ethos-U driver. */

#include <ethosu_driver.h>
#include <zephyr/cache.h>
#include <zephyr/device.h>
#include <zephyr/init.h>
#include <zephyr/kernel.h>
#include <zephyr/sys/barrier.h>

#include "glue.h"
#include "npu_memory.h"

#ifdef CONFIG_EXECUTORCH_HAS_MODEL
#include <rushlight/model.h>
#endif
#ifdef CONFIG_EXECUTORCH_UPDATE
#include <rushlight/update.h>

#include "update.h"
#endif
#ifdef CONFIG_EXECUTORCH_HAS_NAMED_MODELS
#include <rushlight/models.h>
#endif

#if defined(CONFIG_ETHOS_U_NUMAKER)
#define NPU DT_INST(0, nuvoton_numaker_npu)
#elif defined(CONFIG_ETHOS_U_RENESAS)
#define NPU DT_INST(0, renesas_ra_npu)
#else
#define NPU DT_INST(0, arm_ethos_u)
#endif

BUILD_ASSERT(DT_NODE_HAS_STATUS_OKAY(NPU), "CONFIG_ETHOS_U is on, but the devicetree enables no NPU");

/* In rust/src/npu.rs. */
bool rushlight_npu_install(void);
uint32_t rushlight_npu_bus_setting(int region);
void rushlight_npu_began(void *context);
void rushlight_npu_ended(void *context, bool has_timed_out);

#define AND_MISSES(start, end, address, bytes) &&((end) <= address || (start) >= address + bytes)
#define REACHES(start, end)                    (true RUSHLIGHT_FOR_EACH_UNREACHABLE(AND_MISSES, start, end))

#ifdef CONFIG_EXECUTORCH_UPDATE
#define REACHES_SLOT(slot)                                                                         \
	REACHES(RUSHLIGHT_SLOT_ADDRESS(slot), RUSHLIGHT_SLOT_ADDRESS(slot) + DT_REG_SIZE(slot))
BUILD_ASSERT(REACHES_SLOT(RUSHLIGHT_SLOT_0) && REACHES_SLOT(RUSHLIGHT_SLOT_1),
	     "The " CONFIG_ETHOS_U_NPU_NAME " cannot reach the model slots, which lie in one of: "
	     CONFIG_EXECUTORCH_ETHOS_U_UNREACHABLE_REGIONS);
#endif

#define NEED(index, bytes) uint8_t of_##index[bytes];

/* Jobs take turns in it. */
union fast_scratch {
	NEED(nothing, 0)
#ifdef CONFIG_EXECUTORCH_HAS_MODEL
	NEED(model, RUSHLIGHT_MODEL_FAST_SCRATCH_BYTES)
#endif
#ifdef CONFIG_EXECUTORCH_HAS_NAMED_MODELS
	RUSHLIGHT_FOR_EACH_FAST_SCRATCH(NEED)
#endif
#ifdef CONFIG_EXECUTORCH_UPDATE
	NEED(updates, RUSHLIGHT_UPDATE_FAST_SCRATCH_BYTES)
#endif
#ifdef CONFIG_EXECUTORCH_ETHOS_U_FAST_SCRATCH_BYTES
	NEED(loaded, CONFIG_EXECUTORCH_ETHOS_U_FAST_SCRATCH_BYTES)
#endif
};

#if DT_NODE_HAS_PROP(NPU, fast_memory_region)
#define FAST_SCRATCH       DT_REG_ADDR(DT_PHANDLE(NPU, fast_memory_region))
#define FAST_SCRATCH_BYTES DT_REG_SIZE(DT_PHANDLE(NPU, fast_memory_region))
BUILD_ASSERT(sizeof(union fast_scratch) <= FAST_SCRATCH_BYTES,
	     "The models need more fast scratch than the NPU's fast-memory-region has. "
	     "Enlarge it, or choose a smaller CONFIG_EXECUTORCH_ETHOS_U_DEDICATED_SRAM mode.");
BUILD_ASSERT(REACHES(FAST_SCRATCH, FAST_SCRATCH + FAST_SCRATCH_BYTES),
	     "The " CONFIG_ETHOS_U_NPU_NAME " cannot reach its fast-memory-region, which lies in one of: "
	     CONFIG_EXECUTORCH_ETHOS_U_UNREACHABLE_REGIONS);
#else
static RUSHLIGHT_NPU_CACHE_LINES(fast_scratch, sizeof(union fast_scratch))
	Z_GENERIC_SECTION(.noinit.rushlight_ethos_u_fast_scratch);
#define FAST_SCRATCH       (uintptr_t)fast_scratch
#define FAST_SCRATCH_BYTES sizeof(fast_scratch)
#endif

/* The driver's own semaphore would not lend a waiting thread's priority. */
static K_MUTEX_DEFINE(mutex);
static struct ethosu_driver *driver;
static void *job_context;

const char *rushlight_glue_reserve_npu(struct rushlight_glue_npu *npu)
{
	if (k_is_in_isr()) {
		return "an interrupt cannot wait for the NPU";
	}
	/* Otherwise reserving it would wait for ever. */
	if (!device_is_ready(DEVICE_DT_GET(NPU))) {
		return "Zephyr's driver found no " CONFIG_ETHOS_U_NPU_NAME
		       "; on QEMU, set CONFIG_EXECUTORCH_ETHOS_U_SIMULATED=y";
	}
	k_mutex_lock(&mutex, K_FOREVER);
	driver = ethosu_reserve_driver();
	*npu = (struct rushlight_glue_npu){(void *)driver->dev.reg, FAST_SCRATCH, FAST_SCRATCH_BYTES};
	return NULL;
}

void rushlight_glue_release_npu(void)
{
	ethosu_release_driver(driver);
	k_mutex_unlock(&mutex);
}

bool rushlight_glue_npu_reaches(uintptr_t start, uintptr_t end)
{
	return REACHES(start, end);
}

void rushlight_glue_run_npu(const uint8_t *actions, size_t bytes, uint64_t bases[8],
			    const size_t written[8], void *context)
{
	/*
	 * The driver cleans and later invalidates each region that has a size, and never the stream.
	 * Invalidating constants could lose writes to their neighbours, so they have no size, and this
	 * cleans them. The whole cache is far smaller than most models' weights.
	 */
	sys_cache_data_flush_all();
	barrier_dsync_fence_full();
	job_context = context;
	(void)ethosu_invoke_v3(driver, actions, bytes, bases, written, 8, &job_context);
}

/* These replace the driver's weak functions. Its other users' jobs pass through them too. */

unsigned int ethosu_config_select(uint64_t address, int index)
{
	ARG_UNUSED(address);
	return rushlight_npu_bus_setting(index);
}

void ethosu_inference_begin(struct ethosu_driver *drv, void *user_arg)
{
	ARG_UNUSED(drv);
	if (user_arg == &job_context) {
		rushlight_npu_began(job_context);
	}
}

/* The last moment before the driver resets a faulty NPU. */
void ethosu_inference_end(struct ethosu_driver *drv, void *user_arg)
{
	if (user_arg == &job_context) {
		rushlight_npu_ended(job_context, drv->job.result == ETHOSU_JOB_RESULT_TIMEOUT);
	}
}

static int install(void)
{
	return rushlight_npu_install() ? 0 : -EALREADY;
}

SYS_INIT(install, PRE_KERNEL_1, 0);
