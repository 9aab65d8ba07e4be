/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_TAG_H_
#define TORUS_TAG_H_

/* Both devices carry records in order: a 32-bit tag, then the payload. */

#include <stddef.h>
#include <stdint.h>

#define TORUS_TAG_KIND_BITS 8

typedef uint32_t torus_tag_t;


static inline torus_tag_t torus_tag(unsigned kind, size_t length)
{
    return (torus_tag_t)((length << TORUS_TAG_KIND_BITS) | kind);
}

static inline unsigned torus_tag_kind(torus_tag_t tag)
{
    return (uint8_t)tag;
}

static inline size_t torus_tag_length(torus_tag_t tag)
{
    return tag >> TORUS_TAG_KIND_BITS;
}

#endif
