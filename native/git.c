/* The `git` that comes first on a run's PATH.
 *
 * It knows nothing about git. It tells the supervisor how it was called, and then runs the programs
 * that it is told to. So all work on a role's view of the repository is done inside the run, and no
 * interpreter has to start. It is not trusted. seisin_linux/git/wrapper.py is the other end.
 *
 * An order is a 32-bit length, a letter, and strings that each end in NUL: changes to the
 * environment (NAME=VALUE sets, NAME unsets), an empty string, and a program with its arguments.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	CALL = 'c',    /* run it on the three descriptors that came along, and answer with its status */
	RUN = 'r',     /* the same, on our own streams */
	REPLACE = 'e', /* become it */
	SAY = 's',     /* print the first string */
	EXIT = 'x',    /* exit with the first string as the status; a negative one is a signal */
};

static volatile pid_t foreground;

static _Noreturn void die(const char *what)
{
	fprintf(stderr, "seisin: git %s: %s\n", what, errno ? strerror(errno) : "the run has ended");
	_exit(128);
}

static void put(int fd, const void *data, size_t size)
{
	for (const char *at = data; size;) {
		ssize_t done = write(fd, at, size);
		if (done < 0 && errno != EINTR)
			die("lost its supervisor");
		if (done > 0)
			at += done, size -= done;
	}
}

/* The socket's path is the target of a link beside this program: callers may clear variables. */
static int connect_to_supervisor(void)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	char path[PATH_MAX];
	ssize_t size = readlink("/proc/self/exe", path, sizeof path - sizeof ".socket");
	if (size < 0)
		die("cannot find itself");
	strcpy(path + size, ".socket");
	if (readlink(path, address.sun_path, sizeof address.sun_path - 1) < 0)
		die("cannot find its supervisor");
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address))
		die("cannot reach its supervisor");
	return fd;
}

/* The current folder, the variables that bear on git, an empty string, and the arguments. */
static void introduce(int fd, char **arguments)
{
	char *body, *folder = getcwd(NULL, 0);
	size_t size;
	FILE *text = open_memstream(&body, &size);
	if (!text)
		die("cannot start");
	fprintf(text, "%s%c", folder ? folder : "/", 0);
	for (char **each = environ; *each; each++)
		if (!strncmp(*each, "GIT_", 4) || !strncmp(*each, "PATH=", 5) ||
		    !strncmp(*each, "NODE_OPTIONS=", 13))
			fprintf(text, "%s%c", *each, 0);
	fputc(0, text);
	for (char **each = arguments; *each; each++)
		fprintf(text, "%s%c", *each, 0);
	fclose(text);
	dprintf(fd, "git %zu\n", size);
	put(fd, body, size);
	free(body);
	free(folder);
}

static void get(int fd, void *data, size_t size, int streams[3])
{
	for (char *at = data; size;) {
		union {
			struct cmsghdr header;
			char room[CMSG_SPACE(3 * sizeof(int))];
		} control;
		struct iovec part = {at, size};
		struct msghdr message = {
			.msg_iov = &part,
			.msg_iovlen = 1,
			.msg_control = &control,
			.msg_controllen = sizeof control,
		};
		errno = 0;
		ssize_t done = recvmsg(fd, &message, MSG_CMSG_CLOEXEC);
		if (done < 0 && errno == EINTR)
			continue;
		if (done <= 0)
			die("lost its supervisor");
		if (CMSG_FIRSTHDR(&message))
			memcpy(streams, CMSG_DATA(&control.header), 3 * sizeof(int));
		at += done, size -= done;
	}
}

static _Noreturn void become(char *at, char *end)
{
	for (; *at; at += strlen(at) + 1)
		strchr(at, '=') ? putenv(at) : unsetenv(at);
	char **arguments = calloc(end - at, sizeof *arguments), **next = arguments;
	if (!arguments)
		die("cannot start");
	for (at++; at < end; at += strlen(at) + 1)
		*next++ = at;
	execv(arguments[0], arguments);
	die("cannot start");
}

/* The terminal signals our child itself. We stay, as what it did must still be published. */
static void pass_on(int number, siginfo_t *info, void *context)
{
	(void)context;
	if (foreground && info->si_code != SI_KERNEL)
		kill(foreground, number);
}

static void catch_signals(void)
{
	static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
	struct sigaction old, new = {.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART};
	for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++)
		if (!sigaction(numbers[i], NULL, &old) && old.sa_handler != SIG_IGN)
			sigaction(numbers[i], &new, NULL);
}

static int32_t run(char *strings, char *end, const int *streams)
{
	signal(SIGCHLD, SIG_DFL); /* if it is ignored, wait(2) learns nothing */
	pid_t child = fork();
	if (child < 0)
		die("cannot start");
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGTERM); /* which lets git remove its locks */
		for (int i = 0; streams && i < 3; i++)
			dup2(streams[i], i);
		become(strings, end);
	}
	if (!streams) {
		foreground = child;
		catch_signals();
	}
	int status;
	while (waitpid(child, &status, 0) < 0)
		if (errno != EINTR)
			die("lost its child");
	foreground = 0;
	for (int i = 0; streams && i < 3; i++)
		close(streams[i]);
	return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

static _Noreturn void leave(int status)
{
	if (status < 0) {
		signal(-status, SIG_DFL);
		raise(-status);
	}
	exit(status < 0 ? 128 - status : status);
}

int main(int count, char **arguments)
{
	int fd = connect_to_supervisor();
	introduce(fd, arguments + (count > 0));
	for (;;) {
		int streams[3] = {-1, -1, -1};
		uint32_t size;
		get(fd, &size, sizeof size, streams);
		char *order = malloc(size);
		if (!order)
			die("cannot start");
		get(fd, order, size, streams);
		if (*order == REPLACE)
			become(order + 1, order + size);
		if (*order == EXIT)
			leave(atoi(order + 1));
		if (*order == SAY) {
			fputs(order + 1, stderr);
		} else {
			int32_t status = run(order + 1, order + size, *order == CALL ? streams : NULL);
			put(fd, &status, sizeof status);
		}
		free(order);
	}
}
