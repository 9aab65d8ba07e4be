/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* Trials of a NIC's place: its paths, its slot, and letting go of that. */

#include "trials.h"

#include <nic/adapter.h>

#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#define TORUSCTL_TRIAL_SLOTS 8


/* Returns NULL, or what is wrong with the paths to a node. */
static const char *torusctl_paths_fault(const torus_nic_path_t *paths,
                                        unsigned count, bool is_here)
{
    unsigned i, planes = 0;

    if ((count == 0) || (count > (is_here ? 1 : TORUS_NIC_MAX_PATHS))) {
        return is_here ? "there must be one" : "there must be one to six";
    }

    for (i = 0; i < count; ++i) {
        if (MAX(paths[i].plane, paths[i].port) >= TORUS_NIC_MAX_PATHS) {
            return "a plane or a port is out of range";
        } else if (planes & (1 << paths[i].plane)) {
            return "a plane is listed twice";
        } else if ((paths[i].hops == 0) != is_here) {
            return "only the path to this node has no hops";
        } else if ((i > 0) && (paths[i].hops < paths[i - 1].hops)) {
            return "the shortest must come first";
        }

        planes |= 1 << paths[i].plane;
    }

    return NULL;
}

bool torusctl_trial_paths(torusctl_tester_t *tester)
{
    unsigned node, count, nodes = torus_shape_nodes(&tester->driver.shape);
    torus_nic_path_t paths[TORUS_NIC_MAX_PATHS];
    torus_nic_t *nic = tester->nic;
    const char *fault;

    for (node = 0; node < nodes; ++node) {
        torusctl_tester_calling(tester, "paths");
        count = nic->ops->paths(nic, node, paths);
        fault = torusctl_paths_fault(paths, count, node == nic->attr.addr.node);
        if (fault != NULL) {
            return torusctl_tester_fail(tester, "'paths' to node %u: %s", node,
                                        fault);
        }
    }

    if (nic->ops->paths(nic, nodes, paths) != 0) {
        return torusctl_tester_fail(
                tester, "'paths' lists some to node %u, which does not exist",
                nodes);
    }

    tester->path_count = nic->ops->paths(nic, tester->mirror.addr.node, paths);
    return torusctl_trial_pass(tester,
                               "paths: to all %u nodes, and %u to the peer",
                               nodes, tester->path_count);
}

bool torusctl_trial_slots(torusctl_tester_t *tester)
{
    torus_nic_t *nics[TORUSCTL_TRIAL_SLOTS] = {tester->nic};
    unsigned descriptors                    = torusctl_count_descriptors();
    char error[TORUS_DRIVER_ERROR_MAX];
    unsigned i, count;

    torusctl_tester_calling(tester, "open");
    for (count = 1; (count < TORUSCTL_TRIAL_SLOTS) &&
                    !torus_driver_open(&tester->driver, nics[0]->attr.addr.node,
                                       0, &nics[count], error);
         ++count) {
        for (i = 0; i < count; ++i) {
            if (nics[i]->attr.addr.slot == nics[count]->attr.addr.slot) {
                torusctl_tester_fail(tester, "'open' gave out slot %u twice",
                                     nics[i]->attr.addr.slot);
            }
        }
    }

    torusctl_tester_calling(tester, "close");
    for (i = 1; i < count; ++i) {
        nics[i]->ops->close(nics[i]);
    }

    if (torusctl_count_descriptors() > descriptors) {
        torusctl_tester_fail(tester, "'close' leaves descriptors open");
    }

    return torusctl_tester_is_well(tester) &&
           torusctl_trial_pass(tester, "slots: %u NICs at once on a node%s%s",
                               count,
                               (count < TORUSCTL_TRIAL_SLOTS) ? ", then " : "",
                               (count < TORUSCTL_TRIAL_SLOTS) ? error : "");
}

/* A child that kept a descriptor would make a dead parent seem alive. */
bool torusctl_trial_fork(torusctl_tester_t *tester)
{
    torusctl_volley_t after = torusctl_tester_volley(tester,
                                                     TORUS_NIC_MIN_PACKET, 1);
    int status              = 0;
    pid_t child;

    torusctl_tester_calling(tester, "disown");
    child = fork();
    if (child == 0) {
        torus_adapter_disown(tester->nic);
        _exit(torusctl_count_descriptors() > tester->other_descriptors);
    }

    if ((child < 0) || (waitpid(child, &status, 0) < 0)) {
        return torusctl_tester_fail(tester, "cannot fork: %m");
    } else if (status != 0) {
        return torusctl_tester_fail(
                tester,
                "the child of a fork keeps descriptors, which 'disown' must close");
    }

    return torusctl_tester_trip(tester, &after) &&
           torusctl_trial_pass(
                   tester, "fork: the child lets go, and the parent goes on");
}
