/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "doctor.h"

#include "options.h"


void torusctl_doctor_fault(torusctl_findings_t *findings, const char *cause,
                           const char *fix)
{
    torusctl_finding(findings, TORUSCTL_LEVEL_FAULT, "%s", cause);
    torusctl_finding_detail(findings, "fix: %s", fix);
}

static int torusctl_doctor(int argc, char **argv)
{
    static const struct option options[] = {{"local", no_argument, NULL, 'l'},
                                            TORUSCTL_OPTION_EMULATOR,
                                            TORUSCTL_OPTION_JSON,
                                            TORUSCTL_OPTION_HELP,
                                            {NULL}};
    torusctl_options_t common            = {0};
    torusctl_findings_t findings;
    bool local = false;

    while (torusctl_options_next(&common, argc, argv, options) != -1) {
        local = true;
    }

    if (optind < argc) {
        return torusctl_usage_error("unexpected '%s'", argv[optind]);
    }

    torusctl_findings_init(&findings, common.json);
    torusctl_doctor_software(&findings);
    if (!local) {
        torusctl_doctor_network(&findings, common.emulator);
    }

    return torusctl_findings_finish(&findings, NULL);
}

const torusctl_command_t torusctl_doctor_command = {
        .name    = "doctor",
        .summary = "say why a job is not using torus, and the fix",
        .usage   = "[OPTION]...",
        .help    = "Run it as the job's user, in the environment that mpirun gets. It finds a module\n"
                   "that is not loaded or is built for another UCX, settings of UCX or Open MPI that\n"
                   "shut torus out, a torus that is not up, small socket buffers, and firewalls on\n"
                   "the neighbours. Exits with 1 on any fault.\n"
                   "\n"
                   "  --local             the job runs on one machine, and needs no torus up\n" TORUSCTL_HELP_EMULATOR
                        TORUSCTL_HELP_JSON,
        .example = "torusctl run -- torusctl doctor",
        .run     = torusctl_doctor};
