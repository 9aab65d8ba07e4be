/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef UCT_TORUS_ATOMIC_H_
#define UCT_TORUS_ATOMIC_H_

/*
 * Atomics are the CPU's own, whether the initiator runs them on mapped memory
 * or the target runs them for it, so all of them are coherent with each other.
 */

#include "torus_record.h"

#include <stdatomic.h>

#define UCT_TORUS_ATOMIC_POST_OPS \
    (UCS_BIT(UCT_ATOMIC_OP_ADD) | UCS_BIT(UCT_ATOMIC_OP_AND) | \
     UCS_BIT(UCT_ATOMIC_OP_OR) | UCS_BIT(UCT_ATOMIC_OP_XOR))

#define UCT_TORUS_ATOMIC_FETCH_OPS \
    (UCT_TORUS_ATOMIC_POST_OPS | UCS_BIT(UCT_ATOMIC_OP_SWAP) | \
     UCS_BIT(UCT_ATOMIC_OP_CSWAP))

#define UCT_TORUS_ATOMIC_DEFINE(_bits) \
    static UCS_F_ALWAYS_INLINE uint##_bits##_t uct_torus_atomic##_bits( \
            _Atomic uint##_bits##_t *word, unsigned opcode, \
            uint##_bits##_t value, uint##_bits##_t compare) \
    { \
        switch (opcode) { \
        case UCT_ATOMIC_OP_ADD: \
            return atomic_fetch_add(word, value); \
        case UCT_ATOMIC_OP_AND: \
            return atomic_fetch_and(word, value); \
        case UCT_ATOMIC_OP_OR: \
            return atomic_fetch_or(word, value); \
        case UCT_ATOMIC_OP_XOR: \
            return atomic_fetch_xor(word, value); \
        case UCT_ATOMIC_OP_SWAP: \
            return atomic_exchange(word, value); \
        default: \
            atomic_compare_exchange_strong(word, &compare, value); \
            return compare; \
        } \
    }

UCT_TORUS_ATOMIC_DEFINE(32)
UCT_TORUS_ATOMIC_DEFINE(64)


static UCS_F_ALWAYS_INLINE int
uct_torus_atomic_is_valid(const uct_torus_atomic_t *atomic)
{
    return (atomic->opcode < 64) &&
           (UCT_TORUS_ATOMIC_FETCH_OPS & UCS_BIT(atomic->opcode)) &&
           ((atomic->size == sizeof(uint32_t)) ||
            (atomic->size == sizeof(uint64_t))) &&
           ((atomic->access.address & (atomic->size - 1)) == 0);
}

/* Runs a valid operation on the word, and returns what that held before. */
static UCS_F_ALWAYS_INLINE uint64_t
uct_torus_atomic_run(const uct_torus_atomic_t *atomic, void *word)
{
    return (atomic->size == sizeof(uint32_t))
                   ? uct_torus_atomic32(word, atomic->opcode, atomic->value,
                                        atomic->compare)
                   : uct_torus_atomic64(word, atomic->opcode, atomic->value,
                                        atomic->compare);
}

#endif
