/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef UCT_TORUS_MD_H_
#define UCT_TORUS_MD_H_

#include "torus_node.h"
#include "torus_region.h"

#define UCT_TORUS_NAME "torus"


typedef struct {
    uct_md_config_t super;
    uct_torus_node_config_t node;
} uct_torus_md_config_t;


typedef struct {
    uct_md_t super;
    uct_torus_node_t node;
    pid_t pid;
    pthread_mutex_t mutex; /* For ifaces; taken before an interface's lock */
    ucs_list_link_t ifaces;
    uct_torus_regions_t regions;
} uct_torus_md_t;


extern uct_component_t uct_torus_component;

#endif
