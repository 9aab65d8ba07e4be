/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "node.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>


static int torusctl_down(int argc, char **argv)
{
    torusctl_node_t node;
    int status, lock;

    if (torusctl_no_arguments(argc, argv)) {
        return TORUSCTL_EXIT_USAGE;
    } else if (torusctl_node_lock(TORUSCTL_LOCK_CHANGE, &lock)) {
        return TORUSCTL_EXIT_FAILED;
    }

    status = torusctl_node_load(&node);
    if (node.names != NULL) {
        status = torusctl_leave(&node);
    } else if (status == TORUSCTL_EXIT_OK) {
        puts("No torus is up on this node.");
    }

    free(node.names);
    close(lock);
    return status;
}

const torusctl_command_t torusctl_down_command = {
        .name    = "down",
        .summary = "take this node out of its torus",
        .usage   = "",
        .help    = "Removes what 'torusctl up' installed and restores the ports' settings. Paths\n"
                   "through this node stop. Needs root.\n",
        .example = "sudo torusctl down",
        .run     = torusctl_down};
