/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef UCT_TORUS_RECORD_H_
#define UCT_TORUS_RECORD_H_

/*
 * The records that carry UCT's operations, the same on both devices. A target
 * executes them in order, and answers each request in order.
 */

#include "torus_compat.h"

#include <base/tag.h>

#include <assert.h>

/* The longest payload that is delivered whole. */
#define UCT_TORUS_MAX_RECORD 32000

/* Requests that one peer may have unanswered, which bounds a target's memory.
 */
#define UCT_TORUS_MAX_REQUESTS 1024


/* Kinds below UCT_AM_ID_MAX are active messages. */
typedef enum {
    UCT_TORUS_RECORD_PUT = UCT_AM_ID_MAX, /* uct_torus_access_t, then data */
    UCT_TORUS_RECORD_ATOMIC,              /* uct_torus_atomic_t */
    UCT_TORUS_RECORD_FETCH,               /* uct_torus_atomic_t; a request */
    UCT_TORUS_RECORD_GET,                 /* uct_torus_access_t; a request */
    UCT_TORUS_RECORD_SYNC,                /* Empty; a request */
    UCT_TORUS_RECORD_STATUS,              /* int32_t: ends the oldest request */
    UCT_TORUS_RECORD_FAULT, /* uint32_t: that endpoint's access was refused */

    /* These two may be of any length, and be delivered in pieces */
    UCT_TORUS_RECORD_PUT_MORE, /* Data that continues the last put */
    UCT_TORUS_RECORD_REPLY     /* Data for the oldest request, which ends when
                                  it has all that it asked for */
} uct_torus_record_kind_t;


typedef struct {
    uint64_t key;
    uint64_t address;
    union {
        uint64_t length; /* Of a get */
        uint64_t ep_id;  /* Of anything else */
    };
} UCS_S_PACKED uct_torus_access_t;


typedef struct {
    uct_torus_access_t access;
    uint64_t value;
    uint64_t compare;
    uint32_t opcode; /* uct_atomic_op_t */
    uint32_t size;
} UCS_S_PACKED uct_torus_atomic_t;


static_assert(UCT_AM_ID_MAX == 32, "wire format");
static_assert(sizeof(uct_torus_access_t) == 24, "wire format");
static_assert(sizeof(uct_torus_atomic_t) == 48, "wire format");


static inline int uct_torus_record_is_divisible(torus_tag_t tag)
{
    return torus_tag_kind(tag) >= UCT_TORUS_RECORD_PUT_MORE;
}

/* Whether it goes from a target back to the initiator. */
static inline int uct_torus_record_is_answer(unsigned kind)
{
    return (kind == UCT_TORUS_RECORD_REPLY) ||
           (kind == UCT_TORUS_RECORD_STATUS) ||
           (kind == UCT_TORUS_RECORD_FAULT);
}

#endif
