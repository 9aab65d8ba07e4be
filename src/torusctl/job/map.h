/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUSCTL_MAP_H_
#define TORUSCTL_MAP_H_

#include "observe/view.h"

#include <topology/placement.h>


typedef enum {
    TORUSCTL_MAP_RANKFILE, /* Open MPI's */
    TORUSCTL_MAP_HOSTS,    /* A host for each rank */
    TORUSCTL_MAP_COORDS    /* A coordinate for each rank */
} torusctl_map_layout_t;


/* A rank file gives each rank its share of cores like this machine's, or like
 * those in a file from lstopo. Returns an exit code. */
int torusctl_map_write(const torusctl_view_t *view,
                       const torus_placement_t *placement,
                       const torus_place_t *places,
                       torusctl_map_layout_t layout, const char *topology_file,
                       const char *path);

#endif
