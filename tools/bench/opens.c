/* Prints the nanoseconds of one open and close of argv[1] for reading. */
#include <fcntl.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	enum { ROUNDS = 50000 };
	struct timespec start, end;

	clock_gettime(CLOCK_MONOTONIC, &start);
	for (int n = 0; n < ROUNDS; n++)
		if (argc < 2 || close(open(argv[1], O_RDONLY)))
			return 1;
	clock_gettime(CLOCK_MONOTONIC, &end);
	printf("%.1f\n", ((end.tv_sec - start.tv_sec) * 1e9 + end.tv_nsec - start.tv_nsec) / ROUNDS);
}
