/* hssrecon: the daemon's client, and the same reconstruction with no daemon. */
#include <ctype.h>
#include <locale.h>
#include <stdlib.h>

#include "command.h"
#include "config.h"
#include "interrupt.h"
#include "members.h"
#include "terminal.h"

enum exit_status {
    EXIT_USAGE = 2,
    EXIT_SCAN_REFUSED,
    EXIT_CANCELLED,
    EXIT_UNAVAILABLE,
    EXIT_NOT_FOUND,
    EXIT_DENIED,
};

#define ABOUT_FILE                                                                                 \
    "FILE is ISMRMRD or fastMRI HDF5, an MRD stream, BART's NAME.cfl, or - for\n"                  \
    "standard input.\n"
#define ABOUT_OUT "OUT ends in .png, .json, .h5, .mrd, .nii.gz or .dicom.tar.\n"

static const struct command commands[] = {
    {"submit", "FILE [-o OUT]...", "send a scan to the daemon and print its job's id",
     "With -o it waits for the job and saves the images. Ctrl-C leaves the job "
     "running.\n" ABOUT_FILE ABOUT_OUT,
     FLAGS_DAEMON | FLAGS_JOB | FLAGS_OUTPUT | FLAGS_VIEW | FLAGS_WAIT | FLAGS_KEY, 1, 1,
     command_submit},
    {"status", "ID", "show a job", "The exit status tells of a job that failed or was cancelled.\n",
     FLAGS_DAEMON | FLAGS_WAIT, 1, 1, command_status},
    {"list", "", "list jobs, the newest first", "", FLAGS_DAEMON | FLAGS_LIST, 0, 0, command_list},
    {"fetch", "ID -o OUT...", "wait for a job and save its images", ABOUT_OUT,
     FLAGS_DAEMON | FLAGS_OUTPUT | FLAGS_NEEDS_OUTPUT | FLAGS_VIEW, 1, 1, command_fetch},
    {"cancel", "ID", "stop a job", "", FLAGS_DAEMON, 1, 1, command_cancel},
    {"delete", "ID", "remove a job with its scan and images", "", FLAGS_DAEMON, 1, 1,
     command_delete},
    {"metrics", "[ID]", "print the figures of the daemon, or of a job", "", FLAGS_DAEMON, 0, 1,
     command_metrics},
    {"run", "FILE -o OUT...", "reconstruct a scan here, with no daemon", ABOUT_FILE ABOUT_OUT,
     FLAGS_LOCAL | FLAGS_JOB | FLAGS_OUTPUT | FLAGS_NEEDS_OUTPUT | FLAGS_VIEW, 1, 1, command_run},
    {"compare", "FILE... [-o OUT]...", "score methods by masks by accelerations, with no daemon",
     "Thins each fully sampled FILE and prints the mean PSNR, SSIM and NMSE.\n" ABOUT_FILE
     "OUT ends in .csv for every run's scores, or .png for the images side by side.\n",
     FLAGS_LOCAL | FLAGS_JOB | FLAGS_OUTPUT | FLAGS_COMPARE, 1, SIZE_MAX, command_compare},
    {"phantom", "-o OUT.mrd", "write a simulated multi-coil scan", "",
     FLAGS_OUTPUT | FLAGS_NEEDS_OUTPUT | FLAGS_PHANTOM, 0, 0, command_phantom},
    {0},
};

static void print_overview(void)
{
    puts("Usage: hssrecon COMMAND [OPTION]...\n"
         "Reconstructs undersampled multi-coil MRI scans.\n\n"
         "Commands:");
    for (const struct command *command = commands; command->name; command++)
        printf("  %-9s %s\n", command->name, command->summary);
    puts("\nExamples:\n"
         "  hssrecon submit scan.h5 -o image.png -o images.dicom.tar\n"
         "  hssrecon run scan.h5 --method paper -o images.nii.gz\n"
         "  hssrecon compare full.h5 --accelerations 4,8 -o scores.csv -o images.png\n\n"
         "Exit status: 0 success, 1 another failure, 2 bad usage, 3 the scan was refused,\n"
         "4 the job was cancelled, 5 the daemon is away or busy, 6 no such job, image or\n"
         "file, 7 access was denied or the daemon's certificate is not trusted.\n\n"
         "'hssrecon COMMAND --help' lists a command's options.");
}

static void print_help(const struct command *command)
{
    printf("Usage: hssrecon %s [OPTION]... %s\n%c%s.\n%s", command->name, command->synopsis,
           toupper(command->summary[0]), command->summary + 1, command->details);
    flags_print_help(command->flags);
}

static int exit_status_of(enum hss_code code)
{
    switch (code) {
    case HSS_BAD_OPTION:
        return EXIT_USAGE;
    case HSS_UNKNOWN_FORMAT:
    case HSS_MALFORMED:
    case HSS_AMBIGUOUS:
    case HSS_UNSUPPORTED:
    case HSS_TOO_LARGE:
    case HSS_UNRECOVERABLE:
        return EXIT_SCAN_REFUSED;
    case HSS_CANCELLED:
        return EXIT_CANCELLED;
    case HSS_UNAVAILABLE:
        return EXIT_UNAVAILABLE;
    case HSS_NOT_FOUND:
        return EXIT_NOT_FOUND;
    default:
        return EXIT_FAILURE;
    }
}

static void report_failure(struct invocation *call, const struct hss_error *error)
{
    terminal_line(stderr, "hssrecon: %s", error->message);
    if (!call->report)
        call->report = json_object();
    if (json_object_get(call->report, "error"))
        return;
    json_t *cause = error_to_json(error);
    if (call->denied)
        json_object_set_new(cause, "code", json_string("denied"));
    json_object_set_new(call->report, "error", cause);
}

static bool act(struct invocation *call, struct hss_error *error)
{
    if (call->version)
        puts("hssrecon " PACKAGE_VERSION);
    else if (!call->command)
        print_overview();
    else if (call->help)
        print_help(call->command);
    else
        return call->command->run(call, error);
    return true;
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    interrupt_catch();

    struct invocation call;
    struct hss_error error;
    bool parsed = invocation_parse(&call, commands, argc, argv, &error);
    int status = EXIT_SUCCESS;
    if (!parsed || !act(&call, &error)) {
        /* Ctrl-C also reaches the HDF5 helper, whose death is then not the cause. */
        if (error.code != HSS_CANCELLED)
            interrupt_check(&error);
        report_failure(&call, &error);
        status = call.denied ? EXIT_DENIED : exit_status_of(error.code);
    }
    if (!parsed)
        fputs("Try 'hssrecon --help'.\n", stderr);
    if (call.json && call.report)
        terminal_json(call.report);
    invocation_free(&call);

    bool printed = fflush(stdout) == 0 && !ferror(stdout);
    interrupt_resume();
    if (!printed)
        perror("hssrecon: cannot write to standard output");
    return printed ? status : EXIT_FAILURE;
}
