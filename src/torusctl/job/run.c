/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#include "emulation.h"
#include "environment.h"
#include "torusctl.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>


/* Waits for the child, and passes on the signals that processes send us. The
 * terminal's reach it by themselves, and mpirun takes a second one as an order
 * to quit without clearing up. */
static int torusctl_run_wait(pid_t child, const sigset_t *signals)
{
    siginfo_t info;
    int status;

    while (waitpid(child, &status, WNOHANG) != child) {
        if ((sigwaitinfo(signals, &info) > 0) && (info.si_signo != SIGCHLD) &&
            (info.si_code != SI_KERNEL)) {
            kill(child, info.si_signo);
        }
    }

    return status;
}

/* Returns the command's wait status. */
static int torusctl_run_child(char **command)
{
    static const int awaited[] = {SIGCHLD, SIGHUP,  SIGINT, SIGQUIT,
                                  SIGTERM, SIGUSR1, SIGUSR2};
    sigset_t signals, previous;
    pid_t child;
    size_t i;

    sigemptyset(&signals);
    for (i = 0; i < TORUSCTL_ARRAY_SIZE(awaited); ++i) {
        sigaddset(&signals, awaited[i]);
    }

    signal(SIGCHLD, SIG_DFL); /* If ignored, it would leave no status */
    sigprocmask(SIG_BLOCK, &signals, &previous);
    child = fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGTERM); /* SIGKILL cannot be passed on */
        sigprocmask(SIG_SETMASK, &previous, NULL);
        _exit(torusctl_exec(command));
    }

    return (child > 0) ? torusctl_run_wait(child, &signals)
                       : W_EXITCODE(torusctl_error("cannot fork: %m"), 0);
}

/* A shell stops its script only if the command really died of the signal. */
static int torusctl_run_end_like(int status)
{
    sigset_t fatal;

    if (!WIFSIGNALED(status)) {
        return WEXITSTATUS(status);
    }

    prctl(PR_SET_DUMPABLE, 0); /* The core worth having is the command's */
    signal(WTERMSIG(status), SIG_DFL);
    sigemptyset(&fatal);
    sigaddset(&fatal, WTERMSIG(status));
    sigprocmask(SIG_UNBLOCK, &fatal, NULL);
    raise(WTERMSIG(status));
    return 128 + WTERMSIG(status);
}

static int torusctl_run_emulated(const torusctl_emulation_t *options,
                                 char **command)
{
    torus_emu_t *emu;
    int status;

    if ((options->name == NULL) && (getenv("OMPI_COMM_WORLD_RANK") != NULL)) {
        return torusctl_usage_error(
                "each rank would get a torus of its own: put 'torusctl run --emulate' before mpirun");
    }

    status = torusctl_emulation_start(options, &emu);
    if (status != TORUSCTL_EXIT_OK) {
        return status;
    }

    torusctl_environment_put("UCX_TORUS_EMULATOR", torus_emu_path(emu));
    status = torusctl_run_child(command);
    torus_emu_print_traffic(emu, stderr);
    torus_emu_detach(emu);
    return torusctl_run_end_like(status);
}

/* Returns the name of an option that describes the torus, or NULL. */
static const char *torusctl_run_parse(int argc, char **argv,
                                      torusctl_emulation_t *emulation)
{
    /* An option's value is the index of its place. */
    static const struct option options[] = {
            {"emulate", required_argument, NULL, 0},
            {"wrap", required_argument, NULL, 1},
            {"name", required_argument, NULL, 2},
            {"rate", required_argument, NULL, 3},
            {"latency", required_argument, NULL, 4},
            {"loss", required_argument, NULL, 5},
            {"cut", required_argument, NULL, 6},
            {"lossless", no_argument, NULL, 7},
            TORUSCTL_OPTION_HELP,
            {NULL}};
    const char **places[] = {&emulation->shape,   &emulation->wrap,
                             &emulation->name,    &emulation->rate,
                             &emulation->latency, &emulation->loss};
    const char **next_cut = emulation->cuts;
    const char *given     = NULL;
    int option;

    while ((option = torusctl_next_option(argc, argv, "+", options)) != -1) {
        given = options[option].name;
        if ((size_t)option < TORUSCTL_ARRAY_SIZE(places)) {
            *places[option] = optarg;
        } else if (options[option].has_arg == no_argument) {
            emulation->lossless = true;
        } else {
            *next_cut++ = optarg;
        }
    }

    return given;
}

static int torusctl_run_run(int argc, char **argv)
{
    torusctl_emulation_t emulation = {
            .cuts = torusctl_alloc(argc, sizeof(char *))};
    const char *given;
    int status;

    given = torusctl_run_parse(argc, argv, &emulation);
    if (optind == argc) {
        status = torusctl_usage_error("which command?");
    } else if ((given != NULL) && (emulation.shape == NULL)) {
        status = torusctl_usage_error("--%s needs --emulate", given);
    } else {
        torusctl_environment_set(true);
        status = (given != NULL)
                         ? torusctl_run_emulated(&emulation, argv + optind)
                         : torusctl_exec(argv + optind);
    }

    free(emulation.cuts);
    return status;
}

const torusctl_command_t torusctl_run_command = {
        .name    = "run",
        .summary = "run a command over torus, or over an emulated torus",
        .usage   = "[--emulate SHAPE [OPTION]...] -- COMMAND...",
        .help    = "Runs the command with the settings of 'torusctl env', and with UCX_TLS=torus\n"
                   "unless that is set. It goes before mpirun or, without --emulate, also after.\n"
                   "The exit status is the command's.\n"
                   "\n"
                   "  --emulate SHAPE  on an emulated torus such as 4, 4x3 or 4x4x4, where rank N\n"
                   "                   is node N; its traffic is printed to stderr at the end\n"
                   "  --wrap LIST      yes for a ring or no for a line, for each side: no,yes\n"
                   "  --name NAME      commands with the same name share one torus, whose rate,\n"
                   "                   latency and loss the first one sets\n"
                   "  --rate RATE      of each link, such as 500mbit or 10gbit\n"
                   "  --latency TIME   of each link, such as 500ns, 5us or 2ms\n"
                   "  --loss SHARE     of the packets on each link, such as 1% or 0.01\n"
                   "  --lossless       like Blue Gene: 256-byte packets on one route, in order\n"
                   "                   and never dropped\n"
                   "  --cut NODE:PORT  a cable that carries nothing, such as 1,2,0:+x; repeatable\n",
        .example =
                "torusctl run --emulate 3x3x3 --loss 1% --cut 0,0,0:+x -- mpirun -np 27 ./job",
        .run = torusctl_run_run,
};
