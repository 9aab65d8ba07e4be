/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

/* Any text is either refused with a cause, or a fabric that holds together. */

#include "fuzz.h"

#include <topology/fabric_file.h>

/* Enough nodes to check in one run. */
#define FUZZ_MAX_NODES 64


static void fuzz_check_node(const torus_fabric_t *fabric, unsigned node)
{
    const char *name = fabric->names[node];
    torus_membership_t membership;

    torus_fabric_membership(fabric, node, &membership);
    fuzz_require(membership.node == node, "a membership is its node's");
    fuzz_require((name[0] == '\0') ||
                         (torus_fabric_is_host_name(name) &&
                          (torus_fabric_find(fabric, name) == (int)node)),
                 "a name finds its node");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FILE *stream               = fmemopen((void *)data, size, "r");
    torus_fabric_error_t error = {0};
    torus_fabric_t fabric;
    unsigned nodes;

    fuzz_require(stream != NULL, "the input opens");
    if (torus_fabric_read(&fabric, stream, &error)) {
        nodes = torus_shape_nodes(&fabric.common.shape);
        fuzz_require((nodes <= TORUS_MAX_NODES) && (fabric.named <= nodes),
                     "the nodes fit the shape");
        for (unsigned node = 0; (node < nodes) && (node < FUZZ_MAX_NODES);
             ++node) {
            fuzz_check_node(&fabric, node);
        }

        torus_fabric_cleanup(&fabric);
    } else {
        fuzz_require((error.cause[0] != '\0') && (error.line <= (size + 1)),
                     "a refusal names its cause and line");
    }

    fclose(stream);
    return 0;
}
