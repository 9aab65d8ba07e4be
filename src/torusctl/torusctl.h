/**
 * Copyright (c) 2027, the ucx-torus authors.
 * SPDX-License-Identifier: BSD-3-Clause
 */

#ifndef TORUSCTL_H_
#define TORUSCTL_H_

/*
 * What every command of torusctl shares. A command is one file that defines a
 * torusctl_command_t, declared here and listed in main.c.
 */

#include <getopt.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#define TORUSCTL_ARRAY_SIZE(_array) (sizeof(_array) / sizeof(*(_array)))

/* Belongs in every command's options; torusctl_next_option() serves it. */
#define TORUSCTL_OPTION_HELP \
    { \
        "help", no_argument, NULL, 'h' \
    }


enum {
    TORUSCTL_EXIT_OK     = 0,
    TORUSCTL_EXIT_FAILED = 1,
    TORUSCTL_EXIT_USAGE  = 2
};


/* Short text that can be returned, for use within one statement. */
typedef struct {
    char text[256];
} torusctl_text_t;


typedef struct {
    const char *name;
    const char *summary; /* One line, for the list of commands */
    const char *usage;   /* What follows the name */
    const char *help;    /* What it does, and its options */
    const char *example;

    /* argv[0] is the command's name. Returns the exit code. */
    int (*run)(int argc, char **argv);
} torusctl_command_t;


extern const torusctl_command_t torusctl_check_command;
extern const torusctl_command_t torusctl_discover_command;
extern const torusctl_command_t torusctl_doctor_command;
extern const torusctl_command_t torusctl_down_command;
extern const torusctl_command_t torusctl_draw_command;
extern const torusctl_command_t torusctl_driver_command;
extern const torusctl_command_t torusctl_env_command;
extern const torusctl_command_t torusctl_map_command;
extern const torusctl_command_t torusctl_ping_command;
extern const torusctl_command_t torusctl_route_command;
extern const torusctl_command_t torusctl_run_command;
extern const torusctl_command_t torusctl_status_command;
extern const torusctl_command_t torusctl_top_command;
extern const torusctl_command_t torusctl_up_command;


/* getopt_long() for the running command; short_options may start with "+" to
 * stop at the first operand. Exits after --help or a wrong option. */
int torusctl_next_option(int argc, char **argv, const char *short_options,
                         const struct option *options);

/* For a command that takes only --help. Returns an exit code. */
int torusctl_no_arguments(int argc, char **argv);

/* Prints one line to stderr, and returns TORUSCTL_EXIT_FAILED. */
int torusctl_error(const char *format, ...)
        __attribute__((format(printf, 1, 2)));

/* The same with the command's usage; returns TORUSCTL_EXIT_USAGE. */
int torusctl_usage_error(const char *format, ...)
        __attribute__((format(printf, 1, 2)));

/* Turns 0 or a negated errno into an exit code, and says "cannot ...: why". */
int torusctl_report(int error, const char *format, ...)
        __attribute__((format(printf, 2, 3)));

/* Cuts off what does not fit. */
torusctl_text_t torusctl_text(const char *format, ...)
        __attribute__((format(printf, 1, 2)));

/* Of a file such as a sysctl; empty if it cannot be read. */
torusctl_text_t torusctl_first_line(const char *path);

/* These say what fails. They return NULL, and an exit code. */
FILE *torusctl_file_create(const char *path);

int torusctl_file_close(FILE *stream, const char *path);

/* calloc() that exits when memory runs out. */
void *torusctl_alloc(size_t count, size_t size)
        __attribute__((returns_nonnull));

#endif
