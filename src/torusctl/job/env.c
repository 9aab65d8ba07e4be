/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "environment.h"
#include "torusctl.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>


static void torusctl_env_try_folder(const char *folder, char **command)
{
    char *path;

    if ((folder != NULL) && (strchr(command[0], '/') == NULL) &&
        (asprintf(&path, "%s/%s", folder, command[0]) >= 0)) {
        execv(path, command);
        free(path);
    }
}

/* mpirun looks for a program in its --path, PATH and the working folder, but
 * hands an agent the name as it was typed. */
static int torusctl_env_start_rank(char **command)
{
    torusctl_environment_set_rank();
    torusctl_env_try_folder(getenv("OMPI_exec_path"), command);
    execvp(command[0], command);
    torusctl_env_try_folder(".", command);
    return torusctl_exec(command);
}

static int torusctl_env_run(int argc, char **argv)
{
    static const struct option options[] = {{"agent", no_argument, NULL, 'a'},
                                            TORUSCTL_OPTION_HELP,
                                            {NULL}};
    bool agent                           = false;

    while (torusctl_next_option(argc, argv, "+", options) != -1) {
        agent = true;
    }

    if (agent) {
        return (optind < argc) ? torusctl_env_start_rank(argv + optind)
                               : torusctl_usage_error("which command?");
    } else if (optind < argc) {
        return torusctl_usage_error("unexpected argument: %s", argv[optind]);
    }

    torusctl_environment_set(false);
    torusctl_environment_print(stdout);
    return TORUSCTL_EXIT_OK;
}

const torusctl_command_t torusctl_env_command = {
        .name = "env",
        .summary =
                "print the shell commands that make UCX and Open MPI use torus",
        .usage = "",
        .help = "Prints shell commands after which UCX loads torus and Open MPI uses UCX,\n"
                "also in the ranks on other hosts. Your own settings are kept and added to.\n"
                "UCX picks torus on its merits, unless you set UCX_TLS=torus.\n"
                "\n"
                "  --agent COMMAND  how mpirun then starts each rank; not for typing\n",
        .example = "eval \"$(torusctl env)\"",
        .run     = torusctl_env_run,
};
