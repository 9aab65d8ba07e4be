/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "spread.h"

#include "node/node.h"
#include "remote.h"


/* A host that is listed by its address goes by its own host name. */
static void torusctl_spread_start(torusctl_remote_t *remote,
                                  const torusctl_options_t *options,
                                  const torus_fabric_t *fabric, unsigned host,
                                  bool dry_run)
{
    int node = torus_fabric_find(fabric,
                                 torusctl_host_name(options->hosts[host]));

    torusctl_remote_start(remote, options, host,
                          torusctl_text("up - --json%s%s%s",
                                        dry_run ? " --dry-run" : "",
                                        (node >= 0) ? " --node " : "",
                                        (node >= 0) ? fabric->names[node] : "")
                                  .text);
}

int torusctl_spread(const torusctl_options_t *options,
                    const torus_fabric_t *fabric, const char *text,
                    bool dry_run)
{
    torusctl_remote_t remotes[TORUSCTL_MAX_HOSTS];
    json_t *reports, *report;
    unsigned i, failed;

    for (i = 0; i < options->host_count; ++i) {
        torusctl_spread_start(&remotes[i], options, fabric, i, dry_run);
        torusctl_remote_write(&remotes[i], text);
    }

    reports = torusctl_remotes_finish(remotes, i, &failed);
    if (options->json) {
        torusctl_json_print(reports);
    }

    torusctl_json_for_each(report, options->json ? NULL : reports) {
        if (!json_is_null(report)) {
            torusctl_up_print(report);
        }
    }

    json_decref(reports);
    return failed ? torusctl_error("%u of %u hosts failed", failed, i)
                  : TORUSCTL_EXIT_OK;
}
