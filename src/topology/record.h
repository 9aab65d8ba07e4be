/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUS_TOPOLOGY_RECORD_H_
#define TORUS_TOPOLOGY_RECORD_H_

/*
 * The file behind a membership: a torus_record_t, then every node's name.
 * Only membership.c and torusctl know it.
 */

#include "membership.h"

#ifdef __cplusplus
extern "C" {
#endif

#define TORUS_RECORD_DIR      "/run/torus"
#define TORUS_RECORD_PATH_MAX 64

/* "torus" and a version, which changes with the layout or the address plan. */
#define TORUS_RECORD_MAGIC 0x746f727573000001ull

#define TORUS_RECORD_PORT_SETTINGS 4


/* A host name; empty for a node that the fabric file leaves out. */
typedef char torus_node_name_t[64];


/* How an interface was before the node joined. */
typedef struct {
    bool was_up;
    bool had_lro; /* The kernel turns it off on a port that forwards */
    int settings[TORUS_RECORD_PORT_SETTINGS];
} torus_record_link_t;


/* The kernel gives a deleted namespace's inode to the next one, but never its
 * cookie. The cookie is 0 before Linux 5.14. */
typedef struct {
    uint64_t inode;
    uint64_t cookie;
} torus_namespace_t;


typedef struct {
    uint64_t magic;
    torus_namespace_t owner;
    torus_membership_t membership;
    torus_record_link_t loopback;
    torus_record_link_t ports[TORUS_MAX_PORTS];
} torus_record_t;


/* Finds the calling thread's network namespace, and the path of its record.
 * Returns 0 or a negated errno. */
int torus_record_locate(torus_namespace_t *owner,
                        char path[TORUS_RECORD_PATH_MAX]);

/* Reads this namespace's record, even that of a node which has not finished
 * joining. Returns a descriptor for the names, -ENOENT where there is none,
 * -EPROTO for one of another version, or another negated errno. */
int torus_record_open(torus_record_t *record);

#ifdef __cplusplus
}
#endif

#endif
