// viennacl_solver [SIDE]: ViennaCL solves Poisson's equation on a grid by conjugate gradients.
#define CL_TARGET_OPENCL_VERSION 120
#define VIENNACL_WITH_OPENCL
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <viennacl/compressed_matrix.hpp>
#include <viennacl/linalg/cg.hpp>

int main(int argc, char **argv) {
    const unsigned side = argc > 1 ? std::atoi(argv[1]) : 128, cells = side * side;
    std::vector<std::map<unsigned, float>> rows(cells);
    for (unsigned cell = 0; cell < cells; cell++) {
        rows[cell][cell] = 4;
        if (cell % side > 0) rows[cell][cell - 1] = rows[cell - 1][cell] = -1;
        if (cell >= side) rows[cell][cell - side] = rows[cell - side][cell] = -1;
    }
    viennacl::compressed_matrix<float> matrix(cells, cells);
    viennacl::copy(rows, matrix);
    viennacl::vector<float> heat = viennacl::scalar_vector<float>(cells, 1);

    for (int round = 0; round < 5; round++) {
        const auto start = std::chrono::steady_clock::now();
        viennacl::linalg::cg_tag solver(1e-5, 1000);
        viennacl::linalg::solve(matrix, heat, solver);
        const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
        std::fprintf(stderr, "iterations=%u\nsolve: %.3f s\n", solver.iters(), took.count());
    }
}
