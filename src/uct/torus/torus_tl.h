/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef UCT_TORUS_TL_H_
#define UCT_TORUS_TL_H_

/* The transport as UCT lists it: its devices, its settings, and its start. */

#include "torus_iface.h"

/* The device that the parameters name; or NULL, and an error is logged. */
const uct_torus_device_t *
uct_torus_device_find(const uct_torus_md_t *md,
                      const uct_iface_params_t *params);

#endif
