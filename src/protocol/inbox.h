/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_INBOX_H_
#define TORUS_INBOX_H_

/*
 * The bytes of a stream that have come and cannot be delivered yet. It exists
 * only while there are some: bytes that come in order bypass it.
 */

#include <base/pool.h>

#include <stdbool.h>
#include <stdint.h>
#include <sys/uio.h>

/* How far past the first undelivered byte it can store. */
#define TORUS_INBOX_WINDOW ((size_t)8 << 20)

typedef struct torus_inbox torus_inbox_t;


/* Returns NULL when out of memory. */
torus_inbox_t *torus_inbox_create(torus_pool_t *blocks);

/* Makes room for more gaps if it has none left, and returns where it now is. */
torus_inbox_t *torus_inbox_widen(torus_inbox_t *inbox);

void torus_inbox_destroy(torus_inbox_t *inbox);

bool torus_inbox_is_empty(const torus_inbox_t *inbox);

/* The memory that it holds, in blocks. */
unsigned torus_inbox_blocks(const torus_inbox_t *inbox);

/* Stores bytes that lie within the window; false if there is no room. */
bool torus_inbox_store(torus_inbox_t *inbox, uint64_t offset, const void *data,
                       size_t length);

/* Drops what lies before the offset, and returns contiguous bytes that start
 * at it, if any. They stay valid until the next call. */
struct iovec torus_inbox_advance(torus_inbox_t *inbox, uint64_t offset);

#endif
