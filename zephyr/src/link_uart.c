/* The link over a UART. */

#include <zephyr/drivers/uart.h>
#include <zephyr/kernel.h>
#include <zephyr/sys/ring_buffer.h>

#include "live.h"

static const struct device *const uart = DEVICE_DT_GET(DT_CHOSEN(rushlight_stream_uart));

/* The interrupt owns these until it gives `sent`. */
static const uint8_t *volatile pending;
static volatile size_t pending_length;
static K_SEM_DEFINE(sent, 0, 1);

/* A host sends one frame and waits, so only repeats are ever lost here. */
RING_BUF_DECLARE(rushlight_link_received, 512);
static K_SEM_DEFINE(arrived, 0, 1);

static void receive(void)
{
	uint8_t byte;

	while (uart_fifo_read(uart, &byte, 1) == 1) {
		ring_buf_put(&rushlight_link_received, &byte, 1);
		/* A zero ends each frame. Noise without one must not fill the ring. */
		if (byte == 0 || ring_buf_space_get(&rushlight_link_received) == 0) {
			k_sem_give(&arrived);
		}
	}
}

static void transmit(void)
{
	int taken = uart_fifo_fill(uart, pending, pending_length);

	if (taken <= 0) {
		return;
	}
	pending += taken;
	pending_length -= taken;
	if (pending_length == 0) {
		uart_irq_tx_disable(uart);
		k_sem_give(&sent);
	}
}

static void on_interrupt(const struct device *device, void *unused)
{
	uart_irq_update(uart);
	if (uart_irq_rx_ready(uart) > 0) {
		receive();
	}
	if (pending_length > 0 && uart_irq_tx_ready(uart) > 0) {
		transmit();
	}
}

int rushlight_glue_link_open(void)
{
	int result = device_is_ready(uart) ? uart_irq_callback_set(uart, on_interrupt) : -ENODEV;

	if (result == 0) {
		uart_irq_rx_enable(uart);
		/* A byte that came before then raises no interrupt, and would hold up the rest. */
		unsigned int key = irq_lock();

		receive();
		irq_unlock(key);
	}
	return result;
}

void rushlight_glue_link_write(const uint8_t *bytes, size_t length)
{
	/* A byte that arrives must not find this half done. */
	unsigned int key = irq_lock();

	pending = bytes;
	pending_length = length;
	uart_irq_tx_enable(uart);
	irq_unlock(key);
	k_sem_take(&sent, K_FOREVER);
}

size_t rushlight_glue_link_read(uint8_t *bytes, size_t room)
{
	size_t length;

	/* The ring needs no lock between one writer and one reader. */
	while ((length = ring_buf_get(&rushlight_link_received, bytes, room)) == 0) {
		k_sem_take(&arrived, K_FOREVER);
	}
	return length;
}
