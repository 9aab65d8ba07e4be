/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef UCT_TORUS_VERSION_H_
#define UCT_TORUS_VERSION_H_

/*
 * Whether the UCX in this process is one that the module was built for: the
 * same minor version, with the same structure layouts. If not, it says so in
 * one line and returns 0, and the module must call nothing in UCX.
 */
int uct_torus_ucx_matches(void);

#endif
