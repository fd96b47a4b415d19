/* What passes between rust/src/update and C. */

#ifndef RUSHLIGHT_UPDATE_H
#define RUSHLIGHT_UPDATE_H

#include <stddef.h>
#include <stdint.h>

#include <zephyr/devicetree.h>

#define RUSHLIGHT_SLOT_0 DT_NODELABEL(rushlight_slot0_partition)
#define RUSHLIGHT_SLOT_1 DT_NODELABEL(rushlight_slot1_partition)

#define RUSHLIGHT_SLOT_IS_SIMULATED(slot)                                                          \
	DT_NODE_HAS_COMPAT(DT_MTD_FROM_FIXED_PARTITION(slot), zephyr_sim_flash)

/* Where the core reads it. Simulated flash may lie further into its memory region. */
#define RUSHLIGHT_SLOT_ADDRESS(slot)                                                               \
	(DT_REG_ADDR(slot) +                                                                       \
	 DT_REG_ADDR(COND_CODE_1(RUSHLIGHT_SLOT_IS_SIMULATED(slot),                                \
		(DT_PHANDLE(DT_MTD_FROM_FIXED_PARTITION(slot), memory_region)), (DT_GPARENT(slot)))))

struct rushlight_glue_range {
	uintptr_t start;
	uintptr_t end;
};

/* Its addresses. All that follow take offsets from its start, and give 0 or a negative errno. */
void rushlight_glue_slot(size_t which, struct rushlight_glue_range *addresses);
void rushlight_glue_slot_page(size_t which, size_t offset, struct rushlight_glue_range *page);
int rushlight_glue_slot_erase(size_t which, size_t offset, size_t bytes);
int rushlight_glue_slot_write(size_t which, size_t offset, const uint8_t *block);

/* Waits while another thread calls `work`. For one caller at a time. */
void rushlight_glue_on_update_stack(void (*work)(void *), void *context);
/* `text` is not terminated. */
void rushlight_glue_log_update(const char *text, size_t length);

/* In Rust. */
void rushlight_update_boot(void);

#endif
