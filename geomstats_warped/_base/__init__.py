"""The one boundary with geomstats: conversion, broadcasting, errors and autograd."""
