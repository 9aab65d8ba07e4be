/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_FABRIC_FILE_H_
#define TORUS_FABRIC_FILE_H_

/*
 * The fabric file, as docs/cabling.md describes it. For tools only: ranks read
 * the membership.
 */

#include "record.h"

#include <stdio.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    char names[TORUS_MAX_PORTS][IF_NAMESIZE]; /* Empty where no cable is */
    unsigned line;                            /* Where the file says so */
} torus_fabric_ports_t;


typedef struct {
    torus_membership_t common;   /* All but the node and its ports */
    unsigned named;              /* How many nodes have a section */
    torus_node_name_t *names;    /* By node */
    torus_fabric_ports_t *ports; /* By node */
} torus_fabric_t;


typedef struct {
    unsigned line; /* 0 for the file as a whole */
    char cause[400];
} torus_fabric_error_t;


/* Returns false after filling the error; there is then nothing to clean up. */
bool torus_fabric_read(torus_fabric_t *fabric, FILE *stream,
                       torus_fabric_error_t *error);

void torus_fabric_cleanup(torus_fabric_t *fabric);

/* Whether a node can have this name. */
bool torus_fabric_is_host_name(const char *name);

/* The node of a host name in any letter case, or -1. One of the two names may
 * leave out the domain, unless several nodes would then match. */
int torus_fabric_find(const torus_fabric_t *fabric, const char *host);

void torus_fabric_membership(const torus_fabric_t *fabric, unsigned node,
                             torus_membership_t *membership);

#ifdef __cplusplus
}
#endif

#endif
