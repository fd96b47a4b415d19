/* Readies the core and the memory regions before the application starts. */

#include <string.h>

#include <cmsis_core.h>
#include <zephyr/cache.h>
#include <zephyr/init.h>
#include <zephyr/sys/barrier.h>

#define COPY_FROM_FLASH(section)                                                                   \
	do {                                                                                       \
		extern char section##_start[], section##_end[], section##_load_start[];            \
		size_t bytes = (uintptr_t)section##_end - (uintptr_t)section##_start;              \
                                                                                                   \
		memcpy(section##_start, section##_load_start, bytes);                              \
		sys_cache_data_flush_range(section##_start, bytes);                                \
	} while (false)

static int rushlight_boot(void)
{
#if defined(RUSHLIGHT_WEIGHTS_PLACED) && !defined(CONFIG_EXECUTORCH_WEIGHTS_IN_PLACE)
	COPY_FROM_FLASH(__rushlight_weights);
#endif
#ifdef RUSHLIGHT_CODE_PLACED
	COPY_FROM_FLASH(__rushlight_code);
	sys_cache_instr_invd_all();
#endif
#ifdef CONFIG_ARMV8_1_M_MAINLINE
	/* The cache behind low-overhead loops is off at reset, and Zephyr leaves it so. */
	SCB->CCR |= SCB_CCR_LOB_Msk;
#endif
	barrier_dsync_fence_full();
	barrier_isync_fence_full();
	return 0;
}

/* Late enough for external memory controllers to be running. */
SYS_INIT(rushlight_boot, POST_KERNEL, CONFIG_APPLICATION_INIT_PRIORITY);
