/* The link that carries the stream. Kconfig picks uart.c or rtt.c. */

#ifndef SAMPLE_LINK_H
#define SAMPLE_LINK_H

#include <stddef.h>
#include <stdint.h>

/* Returns 0, or a negative errno. */
int sample_link_open(void);

/* Sleeps, never spins, until the link has taken every byte. For one thread only. */
void sample_link_write(const uint8_t *bytes, size_t length);

#endif
