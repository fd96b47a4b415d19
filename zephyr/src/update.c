/* The flash and the stack that rust/src/update needs. */

#include <string.h>

#include <zephyr/cache.h>
#include <zephyr/drivers/flash.h>
#include <zephyr/drivers/flash/flash_simulator.h>
#include <zephyr/init.h>
#include <zephyr/kernel.h>

#include "update.h"

#define BLOCK_BYTES 32

#define CHECK(slot)                                                                                \
	BUILD_ASSERT(!RUSHLIGHT_SLOT_IS_SIMULATED(slot) ||                                         \
			     DT_NODE_HAS_PROP(DT_MTD_FROM_FIXED_PARTITION(slot), memory_region),   \
		     "Simulated flash needs a memory-region to hold a model slot.");               \
	BUILD_ASSERT(BLOCK_BYTES % DT_PROP_OR(DT_GPARENT(slot), write_block_size, 1) == 0,         \
		     "A model slot needs flash whose write block is 32 bytes or less.");           \
	BUILD_ASSERT((DT_REG_ADDR(slot) | DT_REG_SIZE(slot)) %                                     \
			     DT_PROP_OR(DT_GPARENT(slot), erase_block_size, BLOCK_BYTES) == 0,     \
		     "A model slot must start and end at the edge of a flash page.")

CHECK(RUSHLIGHT_SLOT_0);
CHECK(RUSHLIGHT_SLOT_1);

#define SLOT(slot)                                                                                 \
	{DEVICE_DT_GET(DT_MTD_FROM_FIXED_PARTITION(slot)), DT_REG_ADDR(slot),                      \
	 RUSHLIGHT_SLOT_ADDRESS(slot), DT_REG_SIZE(slot), RUSHLIGHT_SLOT_IS_SIMULATED(slot)}

static const struct slot {
	const struct device *flash;
	size_t offset;
	uintptr_t address;
	size_t bytes;
	bool is_simulated;
} slots[] = {SLOT(RUSHLIGHT_SLOT_0), SLOT(RUSHLIGHT_SLOT_1)};

static uintptr_t start_of(const struct slot *slot)
{
	size_t bytes;

	if (IS_ENABLED(CONFIG_FLASH_SIMULATOR) && slot->is_simulated) {
		return (uintptr_t)flash_simulator_get_memory(slot->flash, &bytes) + slot->offset;
	}
	return slot->address;
}

void rushlight_glue_slot(size_t which, struct rushlight_glue_range *addresses)
{
	addresses->start = start_of(&slots[which]);
	addresses->end = addresses->start + slots[which].bytes;
}

void rushlight_glue_slot_page(size_t which, size_t offset, struct rushlight_glue_range *page)
{
	const struct slot *slot = &slots[which];
	struct flash_pages_info info = {.start_offset = slot->offset, .size = slot->bytes};

	/* A page that the slot only shares is cut short, so the driver will refuse to erase it. */
	(void)flash_get_page_info_by_offs(slot->flash, slot->offset + offset, &info);
	page->start = MAX(info.start_offset, slot->offset) - slot->offset;
	page->end = MIN(info.start_offset + info.size - slot->offset, slot->bytes);
}

/* The core and the NPU read the slot in place. */
static int changed(const struct slot *slot, size_t offset, size_t bytes, int result)
{
	(void)sys_cache_data_flush_and_invd_range((void *)(start_of(slot) + offset), bytes);
	return result;
}

int rushlight_glue_slot_erase(size_t which, size_t offset, size_t bytes)
{
	const struct slot *slot = &slots[which];

	return changed(slot, offset, bytes, flash_flatten(slot->flash, slot->offset + offset, bytes));
}

int rushlight_glue_slot_write(size_t which, size_t offset, const uint8_t *block)
{
	const struct slot *slot = &slots[which];
	/* Some drivers read their source by words. */
	uint8_t aligned[BLOCK_BYTES] __aligned(8);

	memcpy(aligned, block, BLOCK_BYTES);
	return changed(slot, offset, BLOCK_BYTES,
		       flash_write(slot->flash, slot->offset + offset, aligned, BLOCK_BYTES));
}

static K_THREAD_STACK_DEFINE(stack, CONFIG_EXECUTORCH_UPDATE_STACK_BYTES);
static struct k_thread thread;

static void call(void *work, void *context, void *unused)
{
	((void (*)(void *))work)(context);
}

void rushlight_glue_on_update_stack(void (*work)(void *), void *context)
{
	k_thread_create(&thread, stack, K_THREAD_STACK_SIZEOF(stack), call, work, context, NULL,
			k_thread_priority_get(k_current_get()), 0, K_NO_WAIT);
	k_thread_join(&thread, K_FOREVER);
}

void rushlight_glue_log_update(const char *text, size_t length)
{
	printk("Rushlight: %.*s\n", (int)length, text);
}

static int boot(void)
{
	rushlight_update_boot();
	return 0;
}

SYS_INIT(boot, APPLICATION, 0);
