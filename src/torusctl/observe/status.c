/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "sample.h"

#include <stdlib.h>


static int torusctl_status_hosts_file(void)
{
    const torus_membership_t *membership;
    torusctl_node_t node;
    unsigned i;

    if (torusctl_node_load_joined(&node)) {
        return TORUSCTL_EXIT_FAILED;
    }

    membership = &node.record.membership;
    for (i = 0; i < torus_shape_nodes(&membership->shape); ++i) {
        if (node.names[i][0] != '\0') {
            printf("%s\t%s\n",
                   torusctl_address_text(
                           torus_membership_plain_address(membership, i))
                           .text,
                   node.names[i]);
        }
    }

    free(node.names);
    return TORUSCTL_EXIT_OK;
}

static void torusctl_status_print(const json_t *sample)
{
    const json_t *nodes = json_object_get(sample, "nodes"), *node;

    torusctl_sample_print_title(sample);
    torusctl_sample_print_ports(sample, SIZE_MAX);
    torusctl_sample_print_jobs(sample);
    if (json_array_size(nodes) > 0) {
        printf("\n%-15s  %-8s  %s\n", "PLAIN ADDRESS", "AT", "NODE");
    }

    torusctl_json_for_each(node, nodes) {
        printf("%-15s  %-8s  %s\n", torusctl_json_text(node, "address"),
               torusctl_json_text(node, "at"),
               torusctl_json_text(node, "host"));
    }
}

static int torusctl_status(int argc, char **argv)
{
    static const struct option options[] = {{"hosts", no_argument, NULL, 'H'},
                                            {"prometheus", no_argument, NULL,
                                             'p'},
                                            {"interval", required_argument,
                                             NULL, 'i'},
                                            TORUSCTL_OPTIONS_HOSTS,
                                            TORUSCTL_OPTION_EMULATOR,
                                            TORUSCTL_OPTION_JSON,
                                            TORUSCTL_OPTION_HELP,
                                            {NULL}};
    bool hosts_file = false, metrics = false;
    double seconds            = TORUSCTL_SAMPLE_SECONDS;
    torusctl_options_t common = {0};
    json_t *sample;
    int option;

    while ((option = torusctl_options_next(&common, argc, argv, options)) !=
           -1) {
        hosts_file |= option == 'H';
        metrics |= option == 'p';
        seconds = (option == 'i') ? torusctl_sample_interval() : seconds;
    }

    if (torusctl_options_take_hosts(&common, argc, argv)) {
        return TORUSCTL_EXIT_USAGE;
    } else if ((hosts_file + metrics + common.json) > 1) {
        return torusctl_usage_error("choose one form of output");
    } else if (hosts_file) {
        return (common.host_count || common.emulator)
                       ? torusctl_usage_error(
                                 "--hosts is for this node's torus")
                       : torusctl_status_hosts_file();
    }

    sample = torusctl_sample_take(&common, seconds);
    if (sample != NULL) {
        (metrics       ? torusctl_sample_print_metrics
         : common.json ? torusctl_json_print
                       : torusctl_status_print)(sample);
    }

    return torusctl_sample_finish(sample);
}

const torusctl_command_t torusctl_status_command = {
        .name    = "status",
        .summary = "show ports, running jobs and addresses",
        .usage   = "[OPTION]... [HOST]...",
        .help    = "Shows the state, traffic and drops of each port; the rate, resends and live\n"
                   "paths of each running job; and the plain addresses, for ssh and mpirun. It\n"
                   "covers this node, or the hosts listed. Root sees every user's jobs. Fails if no\n"
                   "torus is up.\n"
                   "\n"
                   "  --interval SECONDS  over which rates are taken (default: 0.25)\n"
                   "  --prometheus        print metrics, for a textfile collector\n"
                   "  --hosts             print only the addresses, as lines for /etc/hosts\n" TORUSCTL_HELP_HOSTS
                        TORUSCTL_HELP_EMULATOR TORUSCTL_HELP_JSON,
        .example = "torusctl status --hosts | sudo tee -a /etc/hosts",
        .run     = torusctl_status};
