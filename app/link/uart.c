#include <zephyr/drivers/uart.h>
#include <zephyr/kernel.h>

#include "link.h"

static const struct device *const uart = DEVICE_DT_GET(DT_CHOSEN(rushlight_stream_uart));

/* The interrupt owns these while it is enabled. */
static const uint8_t *pending;
static size_t pending_length;

static K_SEM_DEFINE(sent, 0, 1);

static void on_interrupt(const struct device *device, void *unused)
{
	ARG_UNUSED(unused);

	uart_irq_update(device);
	if (pending_length == 0 || uart_irq_tx_ready(device) <= 0) {
		return;
	}

	int taken = uart_fifo_fill(device, pending, pending_length);

	if (taken <= 0) {
		return;
	}
	pending += taken;
	pending_length -= taken;
	if (pending_length == 0) {
		uart_irq_tx_disable(device);
		k_sem_give(&sent);
	}
}

int sample_link_open(void)
{
	return device_is_ready(uart) ? uart_irq_callback_set(uart, on_interrupt) : -ENODEV;
}

void sample_link_write(const uint8_t *bytes, size_t length)
{
	if (length == 0) {
		return;
	}
	pending = bytes;
	pending_length = length;
	uart_irq_tx_enable(uart);
	k_sem_take(&sent, K_FOREVER);
}
