/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_TEST_MODEL_INTERNAL_H_
#define TORUS_TEST_MODEL_INTERNAL_H_

/* Between the search (search.cc) and the weak memory (memory.cc). */

#include "model.h"

namespace model {

/* Forgets all memory. Until start, and after join, there is one thread. */
void reset(const model_site_t *weakened);
void start();
void join();

/* Equal where all that can happen from here on is equal. */
uint64_t fingerprint();

/* Lets any thread go next. */
void interleave();

/* A number below count; the search tries them all. */
unsigned choose(unsigned count);

} // namespace model

#endif
