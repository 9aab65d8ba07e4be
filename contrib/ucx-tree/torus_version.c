/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* Takes the place of the version check in a module that UCX itself builds. */

#include <uct/torus/torus_version.h>


int uct_torus_ucx_matches(void)
{
    return 1;
}
