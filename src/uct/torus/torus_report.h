/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef UCT_TORUS_REPORT_H_
#define UCT_TORUS_REPORT_H_

/* An interface's counters, as one line of key=value pairs. */

#include "torus_iface.h"

/* With the lock held: appends the line where UCX_TORUS_REPORT says, if set. */
void uct_torus_report_write(uct_torus_iface_t *iface);

/* Shows the line as the interface's file "counters" in UCX's VFS. */
void uct_torus_iface_vfs_refresh(uct_iface_h tl_iface);

#endif
