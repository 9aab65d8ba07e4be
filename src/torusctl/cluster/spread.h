/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUSCTL_SPREAD_H_
#define TORUSCTL_SPREAD_H_

#include "options.h"

#include <topology/fabric_file.h>

/* Runs "torusctl up" on each host, and hands it the text of the fabric file,
 * which has been read as "fabric". Returns an exit code. */
int torusctl_spread(const torusctl_options_t *options,
                    const torus_fabric_t *fabric, const char *text,
                    bool dry_run);

#endif
