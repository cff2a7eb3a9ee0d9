/* Makes argv[1] denials on distinct paths, at most argv[2] a second. Each name holds its time. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	double start = now(), rate = argc > 2 ? atof(argv[2]) : 1e9;
	char path[64];

	for (long n = 0; n < atol(argv[1]); n++) {
		double early = start + n / rate - now();

		if (early > 0.001)
			usleep(early * 1e6);
		snprintf(path, sizeof(path), "src/api/%ld-%.6fs", n, now());
		if (open(path, O_WRONLY | O_CREAT, 0600) >= 0)
			return 1;
	}
	printf("%.6f\n", start);
}
