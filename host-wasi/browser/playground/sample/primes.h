#pragma once

// The number of primes below the limit, or -1 if memory runs out.
int count_primes(int limit);
