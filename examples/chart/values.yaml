image: shop:1.0
cpuRequest: 75m
targetUtilization: 50
