/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "options.h"
#include "trials.h"

#include <stdlib.h>
#include <string.h>

#define TORUSCTL_DRIVER_TIMEOUT (5 * TORUS_SEC)


static const struct {
    const char *topic;
    bool (*run)(torusctl_tester_t *tester);
} torusctl_trials[] = {
        {"paths", torusctl_trial_paths},
        {"slots", torusctl_trial_slots},
        {"packets", torusctl_trial_packets},
        {"packets", torusctl_trial_long_packets},
        {"bursts", torusctl_trial_bursts},
        {"floods", torusctl_trial_floods},
        {"threads", torusctl_trial_threads},
        {"wakeups", torusctl_trial_wakeups},
        {"fork", torusctl_trial_fork},
        {"speed", torusctl_trial_latency},
        {"speed", torusctl_trial_rate},
        {"speed", torusctl_trial_bandwidth},
        {"refusals", torusctl_trial_vacant_slot},
        {"refusals", torusctl_trial_killed_peer},
};


static torusctl_text_t torusctl_driver_abilities(unsigned abilities)
{
    static const char *const names[] = {TORUS_ABILITY_NAMES};
    torusctl_text_t list             = {""};
    size_t i;

    for (i = 0; i < TORUSCTL_ARRAY_SIZE(names); ++i) {
        if (abilities & (1 << i)) {
            list = torusctl_text("%s %s", list.text, names[i]);
        }
    }

    return (list.text[0] != '\0') ? list : torusctl_text(" nothing");
}

static bool torusctl_driver_open(torusctl_tester_t *tester, const char *setting)
{
    char error[TORUS_DRIVER_ERROR_MAX], shape[TORUS_SHAPE_TEXT_MAX];
    const torusctl_mirror_t *mirror = &tester->mirror;
    torus_driver_t *driver          = &tester->driver;

    torusctl_tester_calling(tester, "attach");
    if (torus_driver_attach(driver, setting, error) != 0) {
        return torusctl_tester_fail(tester, "%s", error);
    }

    tester->other_descriptors = torusctl_count_descriptors();
    torusctl_tester_calling(tester, "open");
    if (torus_driver_open(driver, torus_driver_node(driver, 0), 0, &tester->nic,
                          error) != 0) {
        return torusctl_tester_fail(tester, "%s", error);
    } else if (mirror->error[0] != '\0') {
        return torusctl_tester_fail(tester, "in a second process, %s",
                                    mirror->error);
    } else if ((mirror->pid != 0) && (mirror->fabric_id != driver->fabric.id)) {
        return torusctl_tester_fail(tester,
                                    "two processes get different 'id's");
    } else if (mirror->addr.node >= torus_shape_nodes(&driver->shape)) {
        return torusctl_tester_fail(tester, "the torus has no node %u",
                                    mirror->addr.node);
    }

    torusctl_finding(
            &tester->findings, TORUSCTL_LEVEL_OK,
            "%s: a torus of %s; declares%s", setting,
            torus_shape_format(&driver->shape, shape),
            torusctl_driver_abilities(tester->nic->attr.abilities).text);
    if (mirror->addr.node == tester->nic->attr.addr.node) {
        torusctl_finding(&tester->findings, TORUSCTL_LEVEL_NOTE,
                         "both ends are on this node; --peer tests the cables");
    }

    return true;
}

static void torusctl_driver_try(torusctl_tester_t *tester)
{
    size_t i;

    for (i = 0; i < TORUSCTL_ARRAY_SIZE(torusctl_trials); ++i) {
        tester->findings.topic = torusctl_trials[i].topic;
        if (!torusctl_trials[i].run(tester)) {
            return;
        }
    }
}

static bool torusctl_driver_parse_peer(const char *text, torus_nic_addr_t *addr)
{
    char *end;

    addr->node = strtoul(text, &end, 10);
    addr->slot = (*end == ':') ? strtoul(end + 1, NULL, 10) : 0;
    return !strcmp(text, torusctl_text("%u:%u", addr->node, addr->slot).text);
}

static int torusctl_driver_test(const char *setting, const char *peer,
                                uint64_t timeout, bool json)
{
    static torusctl_tester_t tester; /* Its watchdog lasts until the exit */

    if (peer == NULL) {
        torusctl_mirror_start(&tester.mirror, setting, timeout);
    } else if (!torusctl_driver_parse_peer(peer, &tester.mirror.addr)) {
        return torusctl_usage_error(
                "--peer %s: expected the NODE:SLOT that --mirror prints", peer);
    }

    torusctl_tester_init(&tester, timeout, json);
    tester.findings.topic = "driver";
    if (torusctl_driver_open(&tester, setting)) {
        torusctl_driver_try(&tester);
    }

    torusctl_tester_calling(&tester, "close");
    if (tester.nic != NULL) {
        tester.nic->ops->close(tester.nic);
    }

    torusctl_tester_calling(&tester, "detach");
    torus_driver_detach(&tester.driver);
    return torusctl_tester_finish(&tester);
}

static int torusctl_driver(int argc, char **argv)
{
    static const struct option options[] = {{"mirror", no_argument, NULL, 'm'},
                                            {"peer", required_argument, NULL,
                                             'p'},
                                            {"timeout", required_argument, NULL,
                                             't'},
                                            TORUSCTL_OPTION_JSON,
                                            TORUSCTL_OPTION_HELP,
                                            {NULL}};
    uint64_t timeout                     = TORUSCTL_DRIVER_TIMEOUT;
    torusctl_options_t common            = {0};
    char setting[TORUS_DRIVER_SETTING_MAX];
    const char *peer = NULL;
    bool mirror      = false;
    int option;

    while ((option = torusctl_options_next(&common, argc, argv, options)) !=
           -1) {
        if (option == 'm') {
            mirror = true;
        } else if (option == 'p') {
            peer = optarg;
        } else {
            timeout = (uint64_t)(torusctl_option_number("timeout", 0.1, 3600) *
                                 TORUS_SEC);
        }
    }

    if ((optind + 1) < argc) {
        return torusctl_usage_error("unexpected '%s'", argv[optind + 1]);
    } else if (mirror && (peer != NULL)) {
        return torusctl_usage_error("--mirror and --peer are for two nodes");
    }

    torus_driver_choose(argv[optind] ?: getenv("UCX_TORUS_NIC") ?: "",
                        getenv("UCX_TORUS_EMULATOR") ?: "", setting);
    return mirror ? torusctl_mirror_run(setting)
                  : torusctl_driver_test(setting, peer, timeout, common.json);
}

const torusctl_command_t torusctl_driver_command = {
        .name    = "driver",
        .summary = "test a NIC driver's conformance and speed",
        .usage   = "[OPTION]... [DRIVER[:OPTIONS]]",
        .help    = "Holds a driver to what torus_nic.h asks and to what it declares, and times it.\n"
                   "The driver is a name or a path, by default the one that a job would use. Packets\n"
                   "go to a second process and back. It stops at the first fault, and exits with 1.\n"
                   "\n"
                   "  --mirror            be that second process, and print its address\n"
                   "  --peer NODE:SLOT    use the mirror that runs on another node\n"
                   "  --timeout SECONDS   for a packet to come back, or a call to return (default: 5)\n" TORUSCTL_HELP_JSON,
        .example = "torusctl driver ./libtorus_nic_unix.so:2x2",
        .run     = torusctl_driver};
