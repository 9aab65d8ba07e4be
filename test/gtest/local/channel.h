/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_TEST_CHANNEL_H_
#define TORUS_TEST_CHANNEL_H_

/* A link from an interface to itself. It is in C, because C++17 cannot read the
 * C11 atomics of src/local's headers. */

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct channel channel_t;

typedef void (*channel_reader_t)(void *arg, const void *payload, size_t length);

/* With the smallest ring. Returns NULL on failure. */
channel_t *channel_open(channel_reader_t reader, void *arg);

void channel_close(channel_t *channel);

/* Returns NULL if there is no room. */
void *channel_reserve(channel_t *channel, size_t length);

void channel_commit(channel_t *channel, size_t length);

/* Reads all that has been written. */
void channel_drain(channel_t *channel);

/* What would pass for the header of a record at this address in the ring, once
 * the writer has started again so many times. */
uint64_t channel_forge_header(channel_t *channel, const void *address,
                              unsigned laps);

#ifdef __cplusplus
}
#endif

#endif
