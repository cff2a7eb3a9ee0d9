/* Prints the microseconds of one act: `save` through a rename, `sendmsg`, or `connect`. */
#include <fcntl.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

static int pair[2], server;
static struct sockaddr_in address = { .sin_family = AF_INET };

static int must(int result)
{
	if (result < 0) {
		perror("calls");
		exit(1);
	}
	return result;
}

static void save(void)
{
	int file = must(open("src/web/saved.tmp", O_WRONLY | O_CREAT | O_TRUNC, 0644));

	must(write(file, "text\n", 5));
	close(file);
	must(rename("src/web/saved.tmp", "src/web/saved"));
}

static void send_one(void)
{
	char byte = 0;
	struct iovec data = { &byte, 1 };

	must(sendmsg(pair[0], &(struct msghdr){ .msg_iov = &data, .msg_iovlen = 1 }, 0));
	must(read(pair[1], &byte, 1));
}

static void connect_once(void)
{
	int client = must(socket(AF_INET, SOCK_STREAM, 0));

	must(connect(client, (struct sockaddr *)&address, sizeof(address)));
	close(must(accept(server, NULL, NULL)));
	close(client);
}

static void start_listening(void)
{
	socklen_t size = sizeof(address);

	address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
	server = must(socket(AF_INET, SOCK_STREAM, 0));
	must(bind(server, (struct sockaddr *)&address, size));
	must(listen(server, 1));
	must(getsockname(server, (struct sockaddr *)&address, &size));
}

int main(int argc, char **argv)
{
	enum { ROUNDS = 1000 };
	struct timespec start, end;
	void (*act)(void) = save;

	if (argc > 1 && !strcmp(argv[1], "sendmsg")) {
		must(socketpair(AF_UNIX, SOCK_STREAM, 0, pair));
		act = send_one;
	} else if (argc > 1 && !strcmp(argv[1], "connect")) {
		start_listening();
		act = connect_once;
	}
	clock_gettime(CLOCK_MONOTONIC, &start);
	for (int n = 0; n < ROUNDS; n++)
		act();
	clock_gettime(CLOCK_MONOTONIC, &end);
	printf("%.2f\n", ((end.tv_sec - start.tv_sec) * 1e6 + (end.tv_nsec - start.tv_nsec) / 1e3) / ROUNDS);
}
