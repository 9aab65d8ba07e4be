/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_TEST_ATOMICS_H_
#define TORUS_TEST_ATOMICS_H_

/* Sends the atomics of the code that is included after it to the checker. */

#include "model.h"

#include <stdatomic.h>

#define MODEL_SITE(_operation, _order) \
    ((model_site_t){__func__, _operation, _order})

/* The comma takes _Atomic off the type. */
#define MODEL_VALUE(_object, _value) \
    ({ (__typeof__((void)0, *(_object)))(_value); })

#define MODEL_MODIFY(_object, _keep, _add, _order) \
    MODEL_VALUE(_object, model_modify(_object, _keep, (uint64_t)(_add), \
                                      MODEL_SITE("modify", _order)))

#undef atomic_init
#undef atomic_load
#undef atomic_load_explicit
#undef atomic_store
#undef atomic_store_explicit
#undef atomic_exchange
#undef atomic_exchange_explicit
#undef atomic_fetch_add
#undef atomic_fetch_add_explicit
#undef atomic_fetch_sub
#undef atomic_fetch_sub_explicit
#undef atomic_fetch_and
#undef atomic_thread_fence

/* Any other would go round the checker, and so must not compile. */
#undef atomic_fetch_and_explicit
#undef atomic_fetch_or
#undef atomic_fetch_or_explicit
#undef atomic_compare_exchange_strong
#undef atomic_compare_exchange_strong_explicit
#undef atomic_compare_exchange_weak
#undef atomic_compare_exchange_weak_explicit

#define atomic_load_explicit(_object, _order) \
    MODEL_VALUE(_object, model_load(_object, MODEL_SITE("load", _order)))
#define atomic_store_explicit(_object, _value, _order) \
    model_store(_object, (uint64_t)(_value), MODEL_SITE("store", _order))
#define atomic_exchange_explicit(_object, _value, _order) \
    MODEL_MODIFY(_object, 0, _value, _order)
#define atomic_fetch_add_explicit(_object, _value, _order) \
    MODEL_MODIFY(_object, UINT64_MAX, _value, _order)
#define atomic_fetch_sub_explicit(_object, _value, _order) \
    MODEL_MODIFY(_object, UINT64_MAX, -(uint64_t)(_value), _order)
#define atomic_thread_fence(_order) model_fence(MODEL_SITE("fence", _order))

#define atomic_init(_object, _value) \
    atomic_store_explicit(_object, _value, memory_order_relaxed)
#define atomic_load(_object) atomic_load_explicit(_object, memory_order_seq_cst)
#define atomic_store(_object, _value) \
    atomic_store_explicit(_object, _value, memory_order_seq_cst)
#define atomic_exchange(_object, _value) \
    atomic_exchange_explicit(_object, _value, memory_order_seq_cst)
#define atomic_fetch_and(_object, _value) \
    MODEL_MODIFY(_object, _value, 0, memory_order_seq_cst)

#endif
