/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUSCTL_NODE_H_
#define TORUSCTL_NODE_H_

/*
 * This node as a member of a cabled torus. Functions that return an int have
 * printed their error, and return an exit code.
 */

#include "netlink.h"
#include "output.h"

#include <topology/fabric_file.h>

/* Visits the ports that have a cable. */
#define torusctl_for_each_port(_port, _membership) \
    for ((_port) = 0; (_port) < TORUS_MAX_PORTS; ++(_port)) \
        if ((_membership)->ports[_port][0] != '\0')


typedef struct {
    torus_record_t record;
    torus_node_name_t *names;               /* By node */
    torusctl_link_t links[TORUS_MAX_PORTS]; /* As last queried */
} torusctl_node_t;


typedef enum {
    TORUSCTL_LOCK_CHANGE, /* Waits for other changes to this node */
    TORUSCTL_LOCK_WATCH   /* Fails if the node has a watcher */
} torusctl_lock_t;


/* node.c: the record */

/* Locks until the descriptor is closed. Needs root. */
int torusctl_node_lock(torusctl_lock_t lock, int *fd_p);

/* Leaves names NULL where there is no record. Free them after use. */
int torusctl_node_load(torusctl_node_t *node);

/* The same, but the node must have joined. */
int torusctl_node_load_joined(torusctl_node_t *node);

int torusctl_node_save(const torusctl_node_t *node);

int torusctl_node_forget(void);

void torusctl_node_query_links(torusctl_node_t *node);

/* The node at the far end of a port that has a cable. */
unsigned torusctl_node_neighbor(const torusctl_node_t *node, unsigned port);

/* "beta (1,0)" */
torusctl_text_t torusctl_node_name(const torusctl_node_t *node, unsigned which);

/* "10.208.0.1", from host order. */
torusctl_text_t torusctl_address_text(uint32_t address);

/* "10.208.0.0/21" */
torusctl_text_t torusctl_network_text(const torus_membership_t *membership);


/* join.c: the kernel's state */

/* Whether joining gives the node this address. */
bool torusctl_address_is_own(const torus_membership_t *membership,
                             uint32_t address);

/* Notes how the node is, saves the record and installs everything. After a
 * failure the node is as it was. */
int torusctl_join(torusctl_node_t *node);

/* Installs what a member lacks, without disturbing traffic. Ports that are
 * down stay so. "dead" is as for torus_steer(). */
int torusctl_refresh(torusctl_node_t *node, const uint8_t *dead);

/* The same, but it first sets the ports up. */
int torusctl_rejoin(torusctl_node_t *node);

/* Removes everything, the record last, and restores what was noted. */
int torusctl_leave(torusctl_node_t *node);


/* settings.c: the ports' sysctls */

int torusctl_settings_note(const char *port, torus_record_link_t *before);

int torusctl_settings_install(const char *port);

int torusctl_settings_restore(const char *port,
                              const torus_record_link_t *before);

bool torusctl_settings_was_router(const torus_record_link_t *before);

/* Whether the node filters by reverse path on all its interfaces. */
bool torusctl_settings_filter_sources(void);


/* routes.c */

/* Fails if the network overlaps a route that is not of the node's present
 * membership, which may be NULL. */
int torusctl_routes_check_free(const torus_membership_t *wanted,
                               const torus_membership_t *present);

int torusctl_routes_install(const torusctl_node_t *node, const uint8_t *dead);

int torusctl_routes_remove(void);

/* Whether a route of ours leaves by this interface. */
bool torusctl_routes_use(int index);


/* rules.c */

int torusctl_rules_install(const torus_record_t *record);

int torusctl_rules_remove(void);


/* fabric.c */

/* Reads a fabric file, or stdin for "-". If text_p is not NULL it gets the
 * file's text, to be freed. */
int torusctl_fabric_load(const char *path, torus_fabric_t *fabric,
                         char **text_p);


/* up.c */

/* Prints what "up --json" reports, for people. */
void torusctl_up_print(const json_t *report);


/* watch.c */

/* Runs until a signal, or until the node leaves this fabric. */
int torusctl_watch(torusctl_node_t *node);

#endif
